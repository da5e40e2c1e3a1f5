import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.AlterConfigPolicy;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Refuses the topic settings that the property "refused.settings" lists, without saying which. */
public class Policy implements CreateTopicPolicy, AlterConfigPolicy {
    private String[] refused;

    public void configure(Map<String, ?> properties) {
        refused = properties.get("refused.settings").toString().split(",");
    }

    public void validate(CreateTopicPolicy.RequestMetadata request) {
        check(request.topic(), request.configs());
    }

    public void validate(AlterConfigPolicy.RequestMetadata request) {
        check(request.resource().name(), request.configs());
    }

    private void check(String topic, Map<String, String> settings) {
        if (topic.startsWith("__")) { // Kafka's own topics pass through here too.
            return;
        }
        for (String name : refused) {
            if (settings.containsKey(name)) {
                throw new PolicyViolationException("this service does not allow that");
            }
        }
    }

    public void close() {}
}
