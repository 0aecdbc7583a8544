import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.UnreleasedInstanceIdException;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** Obeys the commands that client_members_test.go describes, with Kafka's Java client. */
public class Members {
    public static void main(String[] args) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((thread, e) -> {
            e.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        var members = new HashMap<String, Member>();
        var input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            if (words[0].equals("leave")) {
                members.get(words[1]).leaving = true;
                continue;
            }
            var config = new HashMap<String, Object>(Map.of("bootstrap.servers", args[0], "auto.offset.reset", "earliest",
                "enable.auto.commit", false, "fetch.max.wait.ms", 50, "enable.metrics.push", false));
            Arrays.stream(words).skip(3).map(word -> word.split("=")).forEach(pair -> config.put(pair[0], pair[1]));
            members.put(words[1], new Member(words[1], words[2], config));
            members.get(words[1]).start();
        }
    }

    static class Member extends Thread implements ConsumerRebalanceListener {
        final KafkaConsumer<byte[], byte[]> consumer;
        final String subscription;
        // The offsets to commit, kept here so that they cover only what has been printed.
        final Map<TopicPartition, OffsetAndMetadata> done = new HashMap<>();
        volatile boolean leaving;

        Member(String name, String subscription, Map<String, Object> config) {
            super(name);
            this.subscription = subscription;
            consumer = new KafkaConsumer<>(config, new ByteArrayDeserializer(), new ByteArrayDeserializer());
        }

        @Override
        public void run() {
            try (consumer) {
                if (subscription.startsWith("^")) {
                    consumer.subscribe(new SubscriptionPattern(subscription), this);
                } else {
                    consumer.subscribe(List.of(subscription.split(",")), this);
                }
                while (!leaving) {
                    for (var r : consumer.poll(Duration.ofMillis(50))) {
                        say("read", r.topic() + "/" + r.partition() + " " + r.offset());
                        done.put(new TopicPartition(r.topic(), r.partition()), new OffsetAndMetadata(r.offset() + 1));
                    }
                }
            } catch (UnreleasedInstanceIdException e) {
                say("unreleased", "");
                return;
            }
            say("left", "");
        }

        @Override
        public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
            say("assigned", partitions);
        }

        @Override
        public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
            consumer.commitSync(Map.copyOf(done));
            done.clear();
            say("revoked", partitions);
        }

        @Override
        public void onPartitionsLost(Collection<TopicPartition> partitions) {
            say("lost", partitions);
        }

        void say(String verb, Collection<TopicPartition> partitions) {
            partitions.forEach(p -> say(verb, p.topic() + "/" + p.partition()));
        }

        void say(String verb, String rest) {
            System.out.println(verb + " " + getName() + " " + rest);
        }
    }
}
