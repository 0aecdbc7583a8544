import java.time.Duration;
import java.util.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.*;

/** Commits, aborts and fences with a 2.x client, and prints what each kind of consumer sees. */
public class OldTransactions {
    public static void main(String[] args) throws Exception {
        String address = args[0], topic = args[1];
        var partition = new TopicPartition(topic, 0);
        var first = producer(address, topic);
        send(first, topic, "committed");
        first.sendOffsetsToTransaction(Map.of(partition, new OffsetAndMetadata(1)), topic);
        first.commitTransaction();
        send(first, topic, "aborted");
        first.sendOffsetsToTransaction(Map.of(partition, new OffsetAndMetadata(3)), topic);
        first.abortTransaction();
        send(first, topic, "fenced");

        try (var consumer = consumer(address, topic, "read_committed")) {
            while (consumer.endOffsets(List.of(partition)).get(partition) < 4) {
                Thread.sleep(10);
            }
            System.out.println("stable up to " + consumer.endOffsets(List.of(partition)).get(partition));
            System.out.println("group at " + consumer.committed(Set.of(partition)).get(partition).offset());
        }

        var second = producer(address, topic);
        try {
            first.commitTransaction();
        } catch (RuntimeException e) {
            System.out.println(e.getClass().getSimpleName());
        }
        send(second, topic, "last");
        second.commitTransaction();
        first.close(Duration.ZERO);
        second.close();

        for (String level : List.of("read_committed", "read_uncommitted")) {
            try (var consumer = consumer(address, topic, level)) {
                consumer.assign(List.of(partition));
                consumer.seek(partition, 0);
                List<String> seen = new ArrayList<>();
                while (!seen.contains("last")) {
                    consumer.poll(Duration.ofSeconds(1)).forEach(r -> seen.add(r.value()));
                }
                System.out.println(level + " " + seen);
            }
        }
    }

    static KafkaProducer<String, String> producer(String address, String id) {
        var producer = new KafkaProducer<>(Map.<String, Object>of("bootstrap.servers", address, "transactional.id", id),
            new StringSerializer(), new StringSerializer());
        producer.initTransactions();
        return producer;
    }

    static void send(KafkaProducer<String, String> producer, String topic, String value) throws Exception {
        producer.beginTransaction();
        producer.send(new ProducerRecord<>(topic, 0, null, value)).get();
    }

    static KafkaConsumer<String, String> consumer(String address, String group, String level) {
        return new KafkaConsumer<>(Map.<String, Object>of("bootstrap.servers", address, "group.id", group, "isolation.level", level,
            "enable.auto.commit", false), new StringDeserializer(), new StringDeserializer());
    }
}
