import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.PrintWriter;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.storage.HeaderConverter;
import org.apache.kafka.connect.transforms.Transformation;
import org.apache.kafka.connect.transforms.predicates.Predicate;
import org.apache.kafka.common.record.TimestampType;

/** Answers each line of one file with a line in another. Values travel as JSON with their schemas. */
public class Referee {
    static final ObjectMapper JSON = new ObjectMapper();
    static final JsonConverter CARRIER = new JsonConverter();

    public static void main(String[] args) throws Exception {
        CARRIER.configure(Map.of("replace.null.with.default", "false"), false);
        try (var out = new PrintWriter(args[1], StandardCharsets.UTF_8)) {
            for (String line : Files.readAllLines(Path.of(args[0]))) {
                ObjectNode answer = JSON.createObjectNode();
                try {
                    answer(JSON.readTree(line), answer);
                } catch (RuntimeException e) {
                    answer.put("Error", e.toString());
                }
                out.println(answer);
            }
        }
    }

    @SuppressWarnings("unchecked")
    static void answer(JsonNode question, ObjectNode answer) throws Exception {
        Map<String, String> config = new HashMap<>();
        question.get("Config").properties().forEach(e -> config.put(e.getKey(), e.getValue().asText()));
        Object plugin = Class.forName(question.get("Class").asText()).getConstructor().newInstance();
        JsonNode in = question.get("Record");
        if (plugin instanceof HeaderConverter converter) {
            config.put("converter.type", "value");
            converter.configure(config);
            byte[] data = question.get("Data").binaryValue();
            if (data == null) {
                SchemaAndValue value = read(in.get("Value"));
                answer.put("Seen", write(value.schema(), value.value()));
                data = converter.fromConnectHeader("t", "h", value.schema(), value.value());
                answer.put("Data", data);
            }
            if (question.get("Decode").asBoolean()) {
                SchemaAndValue value = converter.toConnectHeader("t", "h", data);
                answer.putObject("Record").put("Value", write(value.schema(), value.value()));
            }
            return;
        }
        SchemaAndValue key = read(in.get("Key")), value = read(in.get("Value"));
        Long timestamp = in.get("Timestamp").asLong() == 0 ? null : in.get("Timestamp").asLong();
        var record = new SinkRecord(in.get("Topic").asText(), 3, key.schema(), key.value(), value.schema(), value.value(), 42, timestamp, TimestampType.CREATE_TIME);
        for (JsonNode header : in.get("Headers")) {
            record.headers().add(header.get("Key").asText(), read(header.get("Value")));
        }
        if (plugin instanceof Predicate) {
            var predicate = (Predicate<SinkRecord>) plugin;
            predicate.configure(config);
            record = predicate.test(record) ? null : record;
        } else {
            var transform = (Transformation<SinkRecord>) plugin;
            transform.configure(config);
            answer.put("Seen", write(key.schema(), key.value())).put("Java", Runtime.version().feature());
            record = transform.apply(record);
        }
        if (record != null) {
            ObjectNode result = answer.putObject("Record").put("Topic", record.topic()).put("Timestamp", record.timestamp());
            result.put("Key", write(record.keySchema(), record.key())).put("Value", write(record.valueSchema(), record.value()));
            var headers = result.putArray("Headers");
            record.headers().forEach(h -> headers.addObject().put("Key", h.key()).put("Value", write(h.schema(), h.value())));
        }
    }

    static SchemaAndValue read(JsonNode text) {
        return CARRIER.toConnectData("t", text.asText().isEmpty() ? null : text.asText().getBytes(StandardCharsets.UTF_8));
    }

    static String write(Schema schema, Object value) {
        byte[] bytes = CARRIER.fromConnectData("t", schema, schema == null ? withMillis(value) : value);
        return bytes == null ? "" : new String(bytes, StandardCharsets.UTF_8);
    }

    /** The carrier cannot write a date that has no schema. */
    static Object withMillis(Object value) {
        if (value instanceof Map<?, ?> map) {
            var copy = new LinkedHashMap<Object, Object>();
            map.forEach((k, v) -> copy.put(k, withMillis(v)));
            return copy;
        }
        return value instanceof java.util.Date date ? date.getTime() : value;
    }
}
