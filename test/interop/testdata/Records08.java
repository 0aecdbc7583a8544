import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.util.*;
import java.util.concurrent.Future;
import kafka.api.FetchRequestBuilder;
import kafka.api.PartitionOffsetRequestInfo;
import kafka.common.OffsetAndMetadata;
import kafka.common.TopicAndPartition;
import kafka.javaapi.*;
import kafka.javaapi.consumer.SimpleConsumer;
import kafka.javaapi.producer.Producer;
import kafka.message.MessageAndOffset;
import kafka.producer.KeyedMessage;
import kafka.producer.Partitioner;
import kafka.producer.ProducerConfig;
import kafka.utils.VerifiableProperties;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Records.java for the clients of Kafka 0.8.2: its two producers, and SimpleConsumer. */
public class Records08 {
    /** The Scala producer loads this by its name, so the file must be compiled. */
    public static class NumberPartitioner implements Partitioner {
        public NumberPartitioner(VerifiableProperties ignored) {}

        @Override
        public int partition(Object key, int partitions) {
            return Integer.parseInt((String) key) % partitions;
        }
    }

    public static void main(String[] args) throws Exception {
        switch (args[0]) {
            case "javaapi" -> produceWithJavaapi(args[1], args[2]);
            case "produce" -> produce(args[1], args[2]);
            default -> consume(args[1], args[2], args[3]);
        }
    }

    static Map<String, List<String[]>> readByCodec() {
        Map<String, List<String[]>> byCodec = new LinkedHashMap<>();
        new BufferedReader(new InputStreamReader(System.in)).lines().map(line -> line.split(" "))
            .forEach(fields -> byCodec.computeIfAbsent(fields[0], codec -> new ArrayList<>()).add(fields));
        return byCodec;
    }

    static void produceWithJavaapi(String address, String topic) {
        for (var entry : readByCodec().entrySet()) {
            var config = new Properties();
            config.put("metadata.broker.list", address);
            config.put("partitioner.class", NumberPartitioner.class.getName());
            config.put("request.required.acks", "1");
            config.put("compression.codec", entry.getKey());
            List<KeyedMessage<byte[], byte[]>> messages = new ArrayList<>();
            for (String[] f : entry.getValue()) {
                messages.add(new KeyedMessage<>(topic, decode(f[4]), f[1], decode(f[5])));
            }
            var producer = new Producer<byte[], byte[]>(new ProducerConfig(config));
            producer.send(messages.get(0));
            producer.send(messages.subList(1, messages.size()));
            producer.close();
        }
    }

    static void produce(String address, String topic) throws Exception {
        for (var entry : readByCodec().entrySet()) {
            Map<String, Object> config = new HashMap<>(Map.of("bootstrap.servers", address, "acks", "all",
                "compression.type", entry.getKey(), "linger.ms", 100, "max.in.flight.requests.per.connection", 1));
            List<Future<RecordMetadata>> acks = new ArrayList<>();
            try (var producer = new KafkaProducer<>(config, new ByteArraySerializer(), new ByteArraySerializer())) {
                for (String[] f : entry.getValue()) {
                    acks.add(producer.send(new ProducerRecord<>(topic, Integer.valueOf(f[1]), decode(f[4]), decode(f[5]))));
                }
                for (var ack : acks) {
                    System.out.println(ack.get().partition() + " " + ack.get().offset());
                }
            }
        }
    }

    /** Reads each partition from the group's offset until a fetch is empty, and commits. */
    static void consume(String address, String topic, String group) {
        String[] hostAndPort = address.split(":");
        var seed = new SimpleConsumer(hostAndPort[0], Integer.parseInt(hostAndPort[1]), 60_000, 65_536, "seed");
        for (PartitionMetadata p : seed.send(new TopicMetadataRequest(List.of(topic))).topicsMetadata().get(0).partitionsMetadata()) {
            var leader = new SimpleConsumer(p.leader().host(), p.leader().port(), 60_000, 65_536, "reader");
            var name = new TopicAndPartition(topic, p.partitionId());
            long offset = startOffset(leader, name, group);
            for (long before = -1; before != offset; ) {
                before = offset;
                offset = fetch(leader, name, offset);
            }
            var position = Map.of(name, new OffsetAndMetadata(offset, "", -1));
            check(leader.commitOffsets(new OffsetCommitRequest(group, position, 0, "reader", (short) 0)).errorCode(name));
            leader.close();
        }
        seed.close();
    }

    static long startOffset(SimpleConsumer leader, TopicAndPartition name, String group) {
        var committed = leader.fetchOffsets(new OffsetFetchRequest(group, List.of(name), (short) 0, 0, "reader")).offsets().get(name);
        if (committed.error() != kafka.common.ErrorMapping.UnknownTopicOrPartitionCode()) {
            check(committed.error());
            return committed.offset();
        }
        var earliest = Map.of(name, new PartitionOffsetRequestInfo(kafka.api.OffsetRequest.EarliestTime(), 1));
        var found = leader.getOffsetsBefore(new OffsetRequest(earliest, kafka.api.OffsetRequest.CurrentVersion(), "reader"));
        check(found.errorCode(name.topic(), name.partition()));
        return found.offsets(name.topic(), name.partition())[0];
    }

    /** Prints what one fetch brings, and returns the next offset. The limit doubles until a message fits. */
    static long fetch(SimpleConsumer leader, TopicAndPartition name, long offset) {
        for (int limit = 4096; ; limit *= 2) {
            var response = leader.fetch(new FetchRequestBuilder().clientId("reader").addFetch(name.topic(), name.partition(), offset, limit).build());
            check(response.errorCode(name.topic(), name.partition()));
            var messages = response.messageSet(name.topic(), name.partition());
            if (messages.sizeInBytes() > 0 && messages.validBytes() == 0) {
                continue;
            }
            for (MessageAndOffset m : messages) {
                m.message().ensureValid();
                System.out.println(name.partition() + " " + m.offset() + " -1 " + encode(m.message().key()) + " " + encode(m.message().payload()));
                offset = m.nextOffset();
            }
            return offset;
        }
    }

    static void check(short code) {
        kafka.common.ErrorMapping.maybeThrowException(code);
    }

    static byte[] decode(String field) {
        return field.equals("null") ? null : HexFormat.of().parseHex(field.substring(1));
    }

    static String encode(ByteBuffer buffer) {
        if (buffer == null) {
            return "null";
        }
        byte[] bytes = new byte[buffer.remaining()];
        buffer.get(bytes);
        return "x" + HexFormat.of().formatHex(bytes);
    }
}
