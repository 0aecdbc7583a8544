import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.*;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.serialization.*;

/** Produces and consumes with Kafka's Java client, in the line format that clients_test.go describes. */
public class Records {
    public static void main(String[] args) throws Exception {
        if (args[0].equals("produce")) {
            produce(args[1], args[2]);
        } else {
            consume(args[1], args[2], args[3], Integer.parseInt(args[4]));
        }
    }

    static void produce(String address, String topic) throws Exception {
        Map<String, List<String[]>> byCodec = new LinkedHashMap<>();
        new BufferedReader(new InputStreamReader(System.in)).lines().map(line -> line.split(" "))
            .forEach(fields -> byCodec.computeIfAbsent(fields[0], codec -> new ArrayList<>()).add(fields));

        for (var entry : byCodec.entrySet()) {
            Map<String, Object> config = Map.of("bootstrap.servers", address, "enable.idempotence", true,
                "compression.type", entry.getKey(), "linger.ms", 1000, "enable.metrics.push", false);
            List<Future<RecordMetadata>> acks = new ArrayList<>();
            try (var producer = new KafkaProducer<>(config, new ByteArraySerializer(), new ByteArraySerializer())) {
                for (String[] f : entry.getValue()) {
                    var record = new ProducerRecord<>(topic, Integer.valueOf(f[1]), Long.valueOf(f[3]), decode(f[4]), decode(f[5]));
                    for (int i = 6; i < f.length; i += 2) {
                        record.headers().add(f[i], decode(f[i + 1]));
                    }
                    acks.add(producer.send(record));
                }
            }
            for (var ack : acks) {
                System.out.println(ack.get().partition() + " " + ack.get().offset());
            }
        }
    }

    static void consume(String address, String topic, String group, int count) {
        Map<String, Object> config = Map.of("bootstrap.servers", address, "group.id", group, "group.protocol", "classic",
            "auto.offset.reset", "earliest", "enable.auto.commit", false, "enable.metrics.push", false);
        try (var consumer = new KafkaConsumer<>(config, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
            consumer.subscribe(List.of(topic));
            while (count > 0) {
                for (var r : consumer.poll(Duration.ofSeconds(1))) {
                    var line = new StringJoiner(" ");
                    line.add(r.partition() + " " + r.offset() + " " + r.timestamp()).add(encode(r.key())).add(encode(r.value()));
                    for (Header header : r.headers()) {
                        line.add(header.key()).add(encode(header.value()));
                    }
                    System.out.println(line);
                    count--;
                }
            }
            consumer.commitSync();
        }
    }

    static byte[] decode(String field) {
        return field.equals("null") ? null : HexFormat.of().parseHex(field.substring(1));
    }

    static String encode(byte[] bytes) {
        return bytes == null ? "null" : "x" + HexFormat.of().formatHex(bytes);
    }
}
