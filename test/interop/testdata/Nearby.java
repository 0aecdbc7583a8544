import java.time.Duration;
import java.util.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.*;

/** Reads partition 0 from each of the given racks, and prints which broker sent the records. */
public class Nearby {
    public static void main(String[] args) {
        int count = Integer.parseInt(args[2]);
        for (String rack : Arrays.copyOfRange(args, 3, args.length)) {
            Map<String, Object> config = Map.of("bootstrap.servers", args[0], "client.rack", rack,
                "auto.offset.reset", "earliest", "enable.metrics.push", false);
            try (var consumer = new KafkaConsumer<>(config, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
                consumer.assign(List.of(new TopicPartition(args[1], 0)));
                long bytes = 0;
                for (int read = 0; read < count; ) {
                    for (var record : consumer.poll(Duration.ofMillis(100))) {
                        bytes += record.value().length;
                        read++;
                    }
                }
                System.out.println(rack + " read " + bytes + " bytes from " + sources(consumer, bytes));
            }
        }
    }

    /** Returns the brokers that have sent this consumer at least so many bytes. */
    static Set<String> sources(Consumer<?, ?> consumer, long bytes) {
        Set<String> nodes = new TreeSet<>();
        consumer.metrics().forEach((name, metric) -> {
            if (name.name().equals("incoming-byte-total") && name.tags().containsKey("node-id") && (double) metric.metricValue() >= bytes) {
                nodes.add(name.tags().get("node-id"));
            }
        });
        return nodes;
    }
}
