import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.*;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.serialization.*;

/**
 * Records.java for the clients from 0.9 to 2.x, without headers. What they do not all have is reached
 * by reflection.
 */
public class OldRecords {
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
            Map<String, Object> config = new HashMap<>(Map.of("bootstrap.servers", address, "acks", "all",
                "compression.type", entry.getKey(), "linger.ms", 1000, "max.in.flight.requests.per.connection", 1));
            List<Future<RecordMetadata>> acks = new ArrayList<>();
            try (var producer = new KafkaProducer<>(config, new ByteArraySerializer(), new ByteArraySerializer())) {
                for (String[] f : entry.getValue()) {
                    acks.add(producer.send(record(topic, Integer.valueOf(f[1]), Long.valueOf(f[3]), decode(f[4]), decode(f[5]))));
                }
            }
            for (var ack : acks) {
                System.out.println(ack.get().partition() + " " + ack.get().offset());
            }
        }
    }

    @SuppressWarnings("unchecked")
    static ProducerRecord<byte[], byte[]> record(String topic, Integer partition, Long timestamp, byte[] key, byte[] value) throws Exception {
        if (timestamp < 0) {
            return new ProducerRecord<>(topic, partition, key, value);
        }
        return ProducerRecord.class.getConstructor(String.class, Integer.class, Long.class, Object.class, Object.class)
            .newInstance(topic, partition, timestamp, key, value);
    }

    @SuppressWarnings("deprecation")
    static void consume(String address, String topic, String group, int count) throws Exception {
        // The limit is below the size of a compressed batch's plain messages.
        Map<String, Object> config = new HashMap<>(Map.of("bootstrap.servers", address, "group.id", group,
            "auto.offset.reset", "earliest", "enable.auto.commit", false, "max.partition.fetch.bytes", 120_000));
        try (var consumer = new KafkaConsumer<>(config, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
            consumer.subscribe(List.of(topic));
            while (count > 0) {
                for (var r : consumer.poll(1000)) {
                    System.out.println(r.partition() + " " + r.offset() + " " + timestamp(r) + " " + encode(r.key()) + " " + encode(r.value()));
                    count--;
                }
            }
            consumer.commitSync();
        }
    }

    static Object timestamp(ConsumerRecord<?, ?> record) throws Exception {
        try {
            return ConsumerRecord.class.getMethod("timestamp").invoke(record);
        } catch (NoSuchMethodException beforeTimestamps) {
            return -1;
        }
    }

    static byte[] decode(String field) {
        return field.equals("null") ? null : HexFormat.of().parseHex(field.substring(1));
    }

    static String encode(byte[] bytes) {
        return bytes == null ? "null" : "x" + HexFormat.of().formatHex(bytes);
    }
}
