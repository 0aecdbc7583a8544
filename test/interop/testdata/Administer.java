import java.time.Duration;
import java.util.*;
import java.util.concurrent.*;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.*;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.serialization.*;

/** Takes a topic and a group through their lives with Kafka's admin client, and prints each result. */
public class Administer {
    public static void main(String[] args) throws Exception {
        String address = args[0], name = args[1];
        long time = Long.parseLong(args[2]);
        var first = new TopicPartition(name, 0);
        try (var admin = Admin.create(Map.of("bootstrap.servers", address))) {
            var cluster = admin.describeCluster();
            show("cluster", () -> cluster.nodes().get().stream().map(n -> n.id() + "@" + n.host()).toList() + " controller " + cluster.controller().get().id());
            topics(admin, name);
            configs(admin, new ConfigResource(ConfigResource.Type.TOPIC, name));
            try (var producer = new KafkaProducer<>(Map.of("bootstrap.servers", address, "enable.metrics.push", false), new StringSerializer(), new StringSerializer())) {
                for (long after : new long[] {10, 40, 20, 30}) {
                    producer.send(new ProducerRecord<>(name, 0, time + after, "k", "v")).get();
                }
            }
            offsets(admin, first, time);
            groups(admin, address, first);
            show("delete", () -> admin.deleteTopics(List.of(name)).all().get());
            await(() -> !admin.listTopics().names().get().contains(name));
            show("describe deleted", () -> admin.describeTopics(List.of(name)).allTopicNames().get());
        }
    }

    static void topics(Admin admin, String name) throws Exception {
        var wanted = new NewTopic(name, 2, (short) 1).configs(Map.of("retention.ms", "604800001"));
        show("create", () -> admin.createTopics(List.of(wanted)).config(name).get().get("retention.ms").value());
        show("create again", () -> admin.createTopics(List.of(wanted)).all().get());
        show("create with two replicas", () -> admin.createTopics(List.of(new NewTopic(name + "-2", 1, (short) 2))).all().get());
        show("grow", () -> admin.createPartitions(Map.of(name, NewPartitions.increaseTo(3))).all().get());
        show("shrink", () -> admin.createPartitions(Map.of(name, NewPartitions.increaseTo(1))).all().get());
        await(() -> admin.listTopics().names().get().contains(name) && describe(admin, name).partitions().size() == 3);
        show("partitions", () -> describe(admin, name).partitions().stream().map(p -> p.partition() + " on " + p.leader().id() + " isr " + p.isr().size()).toList());
        Uuid id = describe(admin, name).topicId();
        show("found by id", () -> admin.describeTopics(TopicCollection.ofTopicIds(List.of(id))).allTopicIds().get().get(id).name().equals(name));
    }

    static void configs(Admin admin, ConfigResource topic) throws Exception {
        show("alter", () -> admin.incrementalAlterConfigs(Map.of(topic, List.of(
            new AlterConfigOp(new ConfigEntry("max.message.bytes", "5000"), AlterConfigOp.OpType.SET),
            new AlterConfigOp(new ConfigEntry("retention.ms", null), AlterConfigOp.OpType.DELETE)))).all().get());
        show("alter badly", () -> admin.incrementalAlterConfigs(Map.of(topic, List.of(
            new AlterConfigOp(new ConfigEntry("retention.ms", "soon"), AlterConfigOp.OpType.SET)))).all().get());
        Callable<Config> config = () -> admin.describeConfigs(List.of(topic)).all().get().get(topic);
        await(() -> config.call().get("max.message.bytes").value().equals("5000"));
        for (String key : List.of("max.message.bytes", "retention.ms")) {
            ConfigEntry entry = config.call().get(key);
            show(key, () -> entry.value() + " " + entry.source() + " " + entry.type());
        }
    }

    static void offsets(Admin admin, TopicPartition partition, long time) throws Exception {
        show("latest", () -> offset(admin, partition, OffsetSpec.latest()));
        show("by time", () -> offset(admin, partition, OffsetSpec.forTimestamp(time + 15)));
        show("largest timestamp", () -> offset(admin, partition, OffsetSpec.maxTimestamp()));
        show("delete records", () -> admin.deleteRecords(Map.of(partition, RecordsToDelete.beforeOffset(2))).lowWatermarks().get(partition).get().lowWatermark());
        show("earliest", () -> offset(admin, partition, OffsetSpec.earliest()));
        show("bytes", () -> admin.describeLogDirs(List.of(1)).allDescriptions().get().get(1).values().stream().map(d -> d.replicaInfos().get(partition).size()).toList());
    }

    static void groups(Admin admin, String address, TopicPartition partition) throws Exception {
        String group = partition.topic();
        Callable<Object> describe = () -> {
            var d = admin.describeConsumerGroups(List.of(group)).all().get().get(group);
            return d.type() + " " + d.groupState() + " " + d.members().stream().map(m -> m.clientId() + m.host() + " has " + m.assignment().topicPartitions().size()).toList();
        };
        Callable<Object> committed = () -> admin.listConsumerGroupOffsets(group).partitionsToOffsetAndMetadata().get().values().stream().map(o -> o.offset() + " " + o.metadata()).toList();
        Map<String, Object> config = Map.of("bootstrap.servers", address, "group.id", group, "client.id", "reader", "group.protocol", "classic",
            "auto.offset.reset", "earliest", "enable.auto.commit", false, "enable.metrics.push", false);
        try (var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(partition.topic()));
            await(() -> !consumer.poll(Duration.ofMillis(100)).isEmpty());
            consumer.commitSync(Map.of(partition, new OffsetAndMetadata(3, "note")));
            show("group", describe);
            show("listed", () -> admin.listGroups().all().get().stream().filter(g -> g.groupId().equals(group)).map(g -> g.protocol() + " " + g.groupState().get()).toList());
            show("committed", committed);
            show("delete active group", () -> admin.deleteConsumerGroups(List.of(group)).all().get());
            show("delete offsets in use", () -> admin.deleteConsumerGroupOffsets(group, Set.of(partition)).all().get());
        }
        show("group after leaving", describe);
        show("move offsets", () -> admin.alterConsumerGroupOffsets(group, Map.of(partition, new OffsetAndMetadata(2, "moved"))).all().get());
        show("committed", committed);
        show("delete group", () -> admin.deleteConsumerGroups(List.of(group)).all().get());
        show("committed", committed);
        show("deleted group", describe);
    }

    static TopicDescription describe(Admin admin, String name) throws Exception {
        return admin.describeTopics(List.of(name)).allTopicNames().get().get(name);
    }

    static long offset(Admin admin, TopicPartition partition, OffsetSpec spec) throws Exception {
        return admin.listOffsets(Map.of(partition, spec)).partitionResult(partition).get().offset();
    }

    static void show(String label, Callable<Object> call) throws Exception {
        try {
            System.out.println(label + ": " + Objects.toString(call.call(), "done"));
        } catch (ExecutionException e) {
            System.out.println(label + ": " + e.getCause().getClass().getSimpleName());
        }
    }

    /** Kafka's broker learns of a change shortly after it is answered. The test that runs this program bounds the wait. */
    static void await(Callable<Boolean> condition) throws Exception {
        while (!condition.call()) {
            Thread.sleep(10);
        }
    }
}
