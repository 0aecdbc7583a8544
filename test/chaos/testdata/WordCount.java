import java.util.*;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.*;
import org.apache.kafka.streams.kstream.*;
import org.apache.kafka.streams.state.Stores;

/**
 * Counts the values of the topic "words", exactly once, and writes every new count to "counts".
 * It prints its transactional id, and runs until it is killed.
 */
public class WordCount {
    public static void main(String[] args) {
        var builder = new StreamsBuilder();
        builder.stream("words", Consumed.with(Serdes.String(), Serdes.String()))
            .groupBy((key, word) -> word, Grouped.with("by-word", Serdes.String(), Serdes.String()))
            .count(Materialized.<String, Long>as(Stores.inMemoryKeyValueStore("totals")).withCachingDisabled())
            .toStream()
            .mapValues(count -> count.toString())
            .to("counts", Produced.with(Serdes.String(), Serdes.String()));

        var config = new Properties();
        config.putAll(Map.of("bootstrap.servers", args[0], "state.dir", args[1], "application.id", "word-count",
            "processing.guarantee", "exactly_once_v2", "replication.factor", 3, "enable.metrics.push", false));
        // These only shorten the waits, and have the repartition topic trimmed while the test runs.
        config.putAll(Map.of("session.timeout.ms", 6000, "heartbeat.interval.ms", 500, "repartition.purge.interval.ms", 1000));
        // A new instance takes its share of the counts at once, and not after ten minutes of warming up.
        config.put("acceptable.recovery.lag", Long.MAX_VALUE);

        var streams = new KafkaStreams(builder.build(), config);
        streams.setUncaughtExceptionHandler(e -> {
            e.printStackTrace();
            Runtime.getRuntime().halt(1);
            return null;
        });
        streams.start();
        streams.metadataForLocalThreads().forEach(thread -> System.out.println(thread.threadName().replace("-StreamThread", "")));
    }
}
