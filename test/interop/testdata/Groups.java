import java.time.Duration;
import java.util.*;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.FencedInstanceIdException;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** Moves members in and out of classic groups on a topic of four partitions, and prints what they saw. */
public class Groups {
    static String address, topic;

    public static void main(String[] args) throws Exception {
        address = args[0];
        topic = args[1];
        rebalance("eager", RangeAssignor.class);
        rebalance("cooperative", CooperativeStickyAssignor.class);
        staticMembers();
    }

    static void rebalance(String name, Class<?> assignor) throws Exception {
        Map<String, Object> config = Map.of("group.id", topic + "-" + name, "partition.assignment.strategy", assignor.getName());
        var first = new Member(config);
        await(() -> first.owned.size() == 4);
        var second = new Member(config);
        await(() -> first.owned.size() == 2 && second.owned.size() == 2);
        System.out.printf("%s: two members share %d partitions; the first gave up %d%n",
            name, union(first.owned, second.owned).size(), first.revoked.get());
        second.leave();
        await(() -> first.owned.size() == 4);
        System.out.printf("%s: alone again in generation %d%n", name, first.generation);
        first.leave();
    }

    static void staticMembers() throws Exception {
        var first = staticMember("a");
        await(() -> first.owned.size() == 4);
        var second = staticMember("b");
        await(() -> first.owned.size() == 2 && second.owned.size() == 2);
        var before = second.owned;
        int generation = second.generation;

        second.leave();
        var restarted = staticMember("b");
        await(() -> restarted.owned.size() == 2);
        System.out.printf("static: a restart keeps the partitions (%b) and the generation (%b)%n",
            restarted.owned.equals(before), restarted.generation == generation);

        var twin = staticMember("b");
        await(() -> twin.owned.size() == 2 && restarted.fenced);
        System.out.printf("static: a twin fences the older member and takes its partitions (%b)%n", twin.owned.equals(before));
        twin.leave();
        first.leave();
    }

    static Member staticMember(String id) {
        return new Member(Map.of("group.id", topic + "-static", "group.instance.id", id));
    }

    static Set<TopicPartition> union(Set<TopicPartition> a, Set<TopicPartition> b) {
        var all = new HashSet<>(a);
        all.addAll(b);
        return all;
    }

    /** The test that runs this program bounds the wait. */
    static void await(BooleanSupplier condition) throws InterruptedException {
        while (!condition.getAsBoolean()) {
            Thread.sleep(10);
        }
    }

    static class Member extends Thread implements ConsumerRebalanceListener {
        final KafkaConsumer<byte[], byte[]> consumer;
        final AtomicInteger revoked = new AtomicInteger();
        volatile Set<TopicPartition> owned = Set.of();
        volatile int generation;
        volatile boolean leaving, fenced;

        Member(Map<String, Object> settings) {
            var config = new HashMap<>(settings);
            config.putAll(Map.of("bootstrap.servers", address, "group.protocol", "classic", "heartbeat.interval.ms", 100,
                "fetch.max.wait.ms", 50, "enable.metrics.push", false));
            consumer = new KafkaConsumer<>(config, new ByteArrayDeserializer(), new ByteArrayDeserializer());
            setUncaughtExceptionHandler((thread, e) -> {
                e.printStackTrace();
                System.exit(1);
            });
            start();
        }

        @Override
        public void run() {
            try (consumer) {
                consumer.subscribe(List.of(topic), this);
                while (!leaving) {
                    consumer.poll(Duration.ofMillis(50));
                }
            } catch (FencedInstanceIdException e) {
                fenced = true;
            }
        }

        void leave() throws InterruptedException {
            leaving = true;
            join();
        }

        @Override
        public void onPartitionsAssigned(Collection<TopicPartition> added) {
            generation = consumer.groupMetadata().generationId();
            owned = Set.copyOf(consumer.assignment());
        }

        @Override
        public void onPartitionsRevoked(Collection<TopicPartition> taken) {
            revoked.addAndGet(taken.size());
        }
    }
}
