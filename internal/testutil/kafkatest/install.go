package kafkatest

import (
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
)

// An installation is a directory that holds Kafka's jars and a freshly
// formatted data directory, which spares each broker a run of the formatter.
type installation string

func (in installation) jars() string      { return filepath.Join(string(in), "jars") }
func (in installation) formatted() string { return filepath.Join(string(in), "formatted") }

// java returns the command that runs a class of Kafka's. The optimising
// compiler costs a short test more time than it saves, unless fullSpeed is set.
func (in installation) java(ctx context.Context, fullSpeed bool, args ...string) *exec.Cmd {
	flags := []string{
		"-cp", filepath.Join(in.jars(), "*"),
		"-Xms256m", "-Xmx1g", "-XX:-UsePerfData",
		"-Djava.net.preferIPv4Stack=true",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"-Dorg.slf4j.simpleLogger.showDateTime=true",
		"-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
	}
	if !fullSpeed {
		flags = append(flags, "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote")
	}
	return exec.CommandContext(ctx, "java", append(flags, args...)...)
}

// errMissingTool means that this machine cannot run Apache Kafka.
var errMissingTool = errors.New("Apache Kafka needs Java 17 or later, and Maven") //nolint:staticcheck // a name

// install returns the installation in the user's cache directory, making it if
// need be. Any number of processes may call it at once.
func install(ctx context.Context) (installation, error) {
	if err := checkJava(ctx); err != nil {
		return "", err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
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
	if _, err := os.Stat(home); err == nil {
		return installation(home), nil
	}

	// The directory gets its name only once it is whole.
	draft := installation(home + ".draft")
	if err := draft.fill(ctx); err != nil {
		return "", err
	}
	return installation(home), os.Rename(string(draft), home)
}

func (in installation) fill(ctx context.Context) error {
	if _, err := exec.LookPath("mvn"); err != nil {
		return fmt.Errorf("%w: mvn is not on the PATH", errMissingTool)
	}
	dir := string(in)
	pomFile, settings := filepath.Join(dir, "pom.xml"), filepath.Join(dir, "format.properties")
	if err := errors.Join(
		os.RemoveAll(dir),
		os.Mkdir(dir, 0o755),
		os.WriteFile(pomFile, pom, 0o644),
		os.WriteFile(settings, properties(in.formatted(), "127.0.0.1:9092", "127.0.0.1:9093", Config{}), 0o644),
	); err != nil {
		return err
	}
	for _, step := range []*exec.Cmd{
		exec.CommandContext(ctx, "mvn", "--batch-mode", "--quiet", "--file", pomFile, copyJars, "-DoutputDirectory="+in.jars()),
		in.java(ctx, false, "kafka.tools.StorageTool", "format", "--config", settings, "--cluster-id", "dGVudXJlLWthZmthdGVzdA"),
	} {
		if out, err := step.CombinedOutput(); err != nil {
			return fmt.Errorf("install Kafka: %s: %w\n%s", step, err, out)
		}
	}
	return nil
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
