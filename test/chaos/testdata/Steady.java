import java.time.Duration;
import java.util.*;
import java.util.concurrent.Semaphore;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.serialization.*;

/**
 * Writes 0, 1, 2, ... to each partition and reads them in a group, until standard input ends.
 * It prints "acked PARTITION OFFSET NUMBER" and "read PARTITION OFFSET NUMBER".
 */
public class Steady {
    static volatile boolean writing = true;
    static volatile long total = Long.MAX_VALUE;

    public static void main(String[] args) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((thread, e) -> fail(e));
        // A paused broker is given up after a second rather than after half a minute.
        Map<String, Object> config = Map.of("bootstrap.servers", args[0], "request.timeout.ms", 1000,
            "socket.connection.setup.timeout.ms", 500, "socket.connection.setup.timeout.max.ms", 1000,
            "retry.backoff.ms", 20, "retry.backoff.max.ms", 100, "reconnect.backoff.max.ms", 100, "enable.metrics.push", false);
        new Thread(() -> produce(new HashMap<>(config), args[1], Integer.parseInt(args[2]))).start();
        new Thread(() -> consume(new HashMap<>(config), args[1])).start();
        System.in.readAllBytes();
        writing = false;
    }

    static void produce(Map<String, Object> config, String topic, int partitions) {
        config.putAll(Map.of("enable.idempotence", true, "acks", "all", "linger.ms", 0));
        var room = new Semaphore(12);
        long sent = 0;
        try (var producer = new KafkaProducer<>(config, new LongSerializer(), new LongSerializer())) {
            for (; writing; sent++) {
                room.acquire();
                long number = sent / partitions;
                producer.send(new ProducerRecord<>(topic, (int) (sent % partitions), null, number), (ack, e) -> {
                    if (e != null) {
                        fail(e);
                    }
                    System.out.println("acked " + ack.partition() + " " + ack.offset() + " " + number);
                    room.release();
                });
                Thread.sleep(2);
            }
        } catch (InterruptedException e) {
            fail(e);
        }
        total = sent;
    }

    /** A commit fails, and with it the program, if a new coordinator has forgotten the member. */
    static void consume(Map<String, Object> config, String topic) {
        config.putAll(Map.of("group.id", topic, "group.protocol", "classic", "enable.auto.commit", false,
            "auto.offset.reset", "earliest", "heartbeat.interval.ms", 300, "fetch.max.wait.ms", 100));
        try (var consumer = new KafkaConsumer<>(config, new LongDeserializer(), new LongDeserializer())) {
            consumer.subscribe(List.of(topic));
            for (long read = 0; read < total; ) {
                var records = consumer.poll(Duration.ofMillis(100));
                if (records.isEmpty()) {
                    continue;
                }
                consumer.commitSync();
                for (var r : records) {
                    System.out.println("read " + r.partition() + " " + r.offset() + " " + r.value());
                    read++;
                }
            }
        }
    }

    static void fail(Throwable e) {
        e.printStackTrace();
        Runtime.getRuntime().halt(1);
    }
}
