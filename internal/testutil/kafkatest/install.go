package kafkatest

import (
	"bytes"
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
)

//go:embed pom.xml
var pom []byte

const (
	copyJars   = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"
	oldestJava = 17

	// newestVersion is the one that pom.xml names.
	newestVersion = "4.4.0"
	oldestVersion = "2.8.2"
)

// An installation is a directory that holds Kafka's jars. The newest version's
// also has a freshly formatted data directory, which spares each broker a run of the
// formatter, and an archive of parsed classes, which shortens its start.
type installation string

func (in installation) jars() string      { return filepath.Join(string(in), "jars") }
func (in installation) formatted() string { return filepath.Join(string(in), "formatted") }
func (in installation) classes() string   { return filepath.Join(string(in), "classes.jsa") }

// java returns the command that runs a class of Kafka's. The optimising
// compiler costs a short test more time than it saves, unless fullSpeed is set.
func (in installation) java(ctx context.Context, fullSpeed bool, args ...string) *exec.Cmd {
	flags := []string{
		"-cp", filepath.Join(in.jars(), "*"),
		"-Xms256m", "-XX:-UsePerfData",
		"-Djava.net.preferIPv4Stack=true",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"-Dorg.slf4j.simpleLogger.showDateTime=true",
		"-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
	}
	if fullSpeed {
		flags = append(flags, "-Xmx1g")
	} else {
		flags = append(flags, "-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote")
	}
	return exec.CommandContext(ctx, "java", append(flags, args...)...)
}

// errMissingTool means that this machine cannot run Apache Kafka.
var errMissingTool = errors.New("Apache Kafka needs Java 17 or later, and Maven") //nolint:staticcheck // a name

// install returns the installation in the user's cache directory, making it if
// need be. Any number of processes may call it at once.
func install(ctx context.Context, version string) (installation, error) {
	if err := checkJava(ctx); err != nil {
		return "", err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	pom := bytes.Replace(pom, []byte(newestVersion), []byte(version), 1)
	sum := sha256.Sum256(pom)
	home := filepath.Join(cache, "tenure", fmt.Sprintf("kafka-%x", sum[:4]))
	if err := os.MkdirAll(filepath.Dir(home), 0o755); err != nil {
		return "", err
	}
	lock, err := os.Create(home + ".lock")
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", fmt.Errorf("lock %s: %w", lock.Name(), err)
	}
	in := installation(home)
	if _, err := os.Stat(home); err != nil {
		// The directory gets its name only once it is whole.
		draft := installation(home + ".draft")
		if err := draft.fill(ctx, pom, version); err != nil {
			return "", err
		}
		if err := os.Rename(string(draft), home); err != nil {
			return "", err
		}
	}
	if _, err := os.Stat(in.classes()); err != nil && version == newestVersion {
		return in, in.archiveClasses(ctx)
	}
	return in, nil
}

func (in installation) fill(ctx context.Context, pom []byte, version string) error {
	if _, err := exec.LookPath("mvn"); err != nil {
		return fmt.Errorf("%w: mvn is not on the PATH", errMissingTool)
	}
	dir := string(in)
	pomFile, settings := filepath.Join(dir, "pom.xml"), filepath.Join(dir, "format.properties")
	if err := errors.Join(
		os.RemoveAll(dir),
		os.Mkdir(dir, 0o755),
		os.WriteFile(pomFile, pom, 0o644),
		os.WriteFile(settings, propertiesFile(append(controllerProperties("127.0.0.1:9093"), "log.dirs="+in.formatted())...), 0o644),
	); err != nil {
		return err
	}
	steps := []*exec.Cmd{exec.CommandContext(ctx, "mvn", "--batch-mode", "--quiet", "--file", pomFile, copyJars, "-DoutputDirectory="+in.jars())}
	if version == newestVersion {
		steps = append(steps, in.java(ctx, false, "kafka.tools.StorageTool", "format", "--config", settings, "--cluster-id", clusterID))
	}
	for _, step := range steps {
		if out, err := step.CombinedOutput(); err != nil {
			return fmt.Errorf("install Kafka: %s: %w\n%s", step, err, out)
		}
	}
	return nil
}

// archiveClasses runs a broker once, and keeps the classes that it loaded. A JVM ignores an archive that does not suit it.
func (in installation) archiveClasses(ctx context.Context) error {
	draft := in.classes() + ".draft"
	c, err := openCluster(ctx, in, Config{jvm: []string{"-XX:ArchiveClassesAtExit=" + draft}})
	if err != nil {
		return err
	}
	return errors.Join(c.Brokers[0].Stop(), c.Close(), os.Rename(draft, in.classes()))
}

var javaVersion = regexp.MustCompile(`version "(\d+)`)

// checkJava runs java rather than looking for it: macOS has one that only says
// that there is none.
func checkJava(ctx context.Context) error {
	out, err := exec.CommandContext(ctx, "java", "-version").CombinedOutput()
	match := javaVersion.FindSubmatch(out)
	if err != nil || match == nil {
		return fmt.Errorf("%w: found no working java on the PATH", errMissingTool)
	}
	if major, _ := strconv.Atoi(string(match[1])); major < oldestJava {
		return fmt.Errorf("%w: this java is version %d", errMissingTool, major)
	}
	return nil
}
