import io.etcd.jetcd.ByteSequence;
import io.etcd.jetcd.Client;
import io.etcd.jetcd.support.Observers;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;

/** Holds a lock until a file appears: Locker ENDPOINTS FILE. */
public class Locker {
  public static void main(String[] args) throws Exception {
    Client client = Client.builder().endpoints(args[0].split(",")).build();
    long lease = client.getLeaseClient().grant(600).get().getID();
    client.getLeaseClient().keepAlive(lease, Observers.observer(reply -> {}));
    ByteSequence name = ByteSequence.from("jetcd", StandardCharsets.UTF_8);
    ByteSequence key = client.getLockClient().lock(name, lease).get().getKey();
    System.out.println("locked " + key);
    while (!Files.exists(Path.of(args[1]))) {
      Thread.sleep(50);
    }
    client.getLockClient().unlock(key).get();
    System.exit(0);
  }
}
