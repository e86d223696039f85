import java.util.Map;
import java.util.Set;
import org.apache.kafka.common.errors.InvalidConfigurationException;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Refuses topics as managed clusters do. The start of a topic's name says which. */
public class ManagedPolicy implements CreateTopicPolicy {
    private static final Set<String> SERVERLESS =
        Set.of("cleanup.policy", "max.message.bytes", "retention.ms");

    @Override
    public void validate(RequestMetadata request) {
        String service = request.topic().split("-")[0];
        if (service.equals("full")) {
            throw new PolicyViolationException("Your plan allows no more partitions.");
        }
        request.configs().forEach((key, value) -> {
            if (service.equals("serverless") && !SERVERLESS.contains(key)) {
                throw new InvalidConfigurationException(key + " is not yours to set.");
            }
            if (service.equals("strict") && !key.equals("cleanup.policy")
                || !service.equals("open") && isPastLimit(service, key, value)) {
                throw new PolicyViolationException(key + " may not be " + value + ".");
            }
        });
    }

    private static boolean isPastLimit(String service, String key, String value) {
        return switch (key) {
            case "max.message.bytes" -> Long.parseLong(value) > 8 << 20;
            case "segment.bytes" -> Long.parseLong(value) < 50 << 20;
            case "segment.ms" -> Long.parseLong(value) < 14_400_000;
            case "retention.ms" -> service.equals("serverless") && Long.parseLong(value) > 86_400_000;
            default -> key.equals("min.cleanable.dirty.ratio");
        };
    }

    @Override
    public void configure(Map<String, ?> settings) {}

    @Override
    public void close() {}
}
