import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.ProducerFencedException;
import org.apache.kafka.common.serialization.*;

/** Obeys the commands that client_transactions_test.go describes, with Kafka's Java client. */
public class Transactions {
    static final Duration POLL = Duration.ofMillis(20);
    static final Map<String, KafkaProducer<String, String>> producers = new HashMap<>();
    static String address;
    static KafkaConsumer<String, String> member;
    static Map<TopicPartition, OffsetAndMetadata> position;

    public static void main(String[] args) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((thread, e) -> {
            e.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        address = args[0];
        var input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            try {
                System.out.println(obey(line.split(" ")));
            } catch (ProducerFencedException e) {
                System.out.println("fenced");
            }
        }
    }

    static String obey(String[] w) throws Exception {
        switch (w[0]) {
            case "init" -> init(w[1], w[2], w[3]);
            case "begin" -> producers.get(w[1]).beginTransaction();
            case "commit" -> producers.get(w[1]).commitTransaction();
            case "abort" -> producers.get(w[1]).abortTransaction();
            case "send" -> producers.get(w[1]).send(new ProducerRecord<>(w[2], Integer.valueOf(w[3]), null, w[4])).get();
            case "offsets" -> producers.get(w[1]).sendOffsetsToTransaction(position, member.groupMetadata());
            case "join" -> join(w[1], w[2], w[3]);
            case "take" -> { return take(); }
            case "read" -> { return read(w[1], w[2]); }
            default -> throw new IllegalArgumentException(w[0]);
        }
        return "ok";
    }

    static Map<String, Object> config(Map<String, Object> more) {
        var config = new HashMap<>(more);
        config.putAll(Map.of("bootstrap.servers", address, "enable.metrics.push", false));
        return config;
    }

    static KafkaConsumer<String, String> consumer(Map<String, Object> more) {
        var config = config(more);
        config.putAll(Map.of("auto.offset.reset", "earliest", "enable.auto.commit", false, "fetch.max.wait.ms", 20));
        return new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer());
    }

    static void init(String name, String id, String timeout) {
        var config = config(Map.of("transactional.id", id, "transaction.timeout.ms", timeout, "client.id", id + "-" + name));
        producers.put(name, new KafkaProducer<>(config, new StringSerializer(), new StringSerializer()));
        producers.get(name).initTransactions();
    }

    static void join(String group, String protocol, String topic) {
        if (member != null) {
            member.close();
        }
        member = consumer(Map.of("group.id", group, "group.protocol", protocol, "isolation.level", "read_committed", "max.poll.records", 1));
        member.subscribe(List.of(topic));
    }

    static String take() {
        while (true) {
            for (var r : member.poll(POLL)) {
                position = Map.of(new TopicPartition(r.topic(), r.partition()), new OffsetAndMetadata(r.offset() + 1));
                return r.value();
            }
        }
    }

    static String read(String isolation, String topic) {
        var values = new StringJoiner(" ", "[", "]");
        try (var reader = consumer(Map.of("isolation.level", isolation))) {
            for (var partition : List.of(new TopicPartition(topic, 0), new TopicPartition(topic, 1))) {
                reader.assign(List.of(partition));
                for (long end = reader.endOffsets(List.of(partition)).get(partition); reader.position(partition) < end; ) {
                    reader.poll(POLL).forEach(r -> values.add(r.value()));
                }
            }
        }
        return values.toString();
    }
}
