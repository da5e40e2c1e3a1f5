package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"go.etcd.io/etcd/api/v3/version"
)

func printHeading(w io.Writer, args []string, s settings) {
	command := "make bench"
	args = slices.Clone(args)
	for i, arg := range args {
		if strings.Contains(arg, " ") {
			args[i] = strconv.Quote(arg)
		}
	}
	if len(args) > 0 {
		command += " ARGS='" + strings.Join(args, " ") + "'"
	}
	memory, _ := strconv.ParseFloat(find("/proc/meminfo", `MemTotal:\s*(\d+)`), 64)
	commit, _ := exec.Command("git", "describe", "--always", "--dirty").Output() // an unpacked archive has none
	fmt.Fprintf(w, "`%s`: Tenure %s against etcd %s, built with %s. Values have %d bytes.\n",
		command, cmp.Or(strings.TrimSpace(string(commit)), "(no commit)"), version.Version, runtime.Version(), s.valueBytes)
	fmt.Fprintf(w, "Hardware: %d cores (%s), %.0f GiB, Linux %s; load average %s at the start.\n",
		runtime.NumCPU(), find("/proc/cpuinfo", `model name\s*: (.*)`), memory/(1<<20),
		find("/proc/sys/kernel/osrelease", `(\d+\.\d+)`), find("/proc/loadavg", `(\S+)`))
	fmt.Fprintf(w, "A figure is the median of its rounds, then their range. Rounds: %d, of %v where they are timed.\n\n", s.rounds, s.duration)
	fmt.Fprintln(w, "| Measure | Tenure | etcd | Tenure ÷ etcd |\n|---|--:|--:|--:|")
}

// find returns the pattern's group in a file, or "unknown".
func find(file, pattern string) string {
	text, _ := os.ReadFile(file)
	if match := regexp.MustCompile(pattern).FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return "unknown"
}

func printRow(w io.Writer, name string, results map[side]result) {
	ours, theirs := results[tenure], results[etcd]
	var printed []measure
	for _, m := range slices.Concat(ours.measures, theirs.measures) {
		if !slices.Contains(printed, m) {
			printed = append(printed, m)
			a, b := ours.samples[m], theirs.samples[m]
			fmt.Fprintf(w, "| %s | %s | %s | %s |\n", m.title, spread(a, m.unit), spread(b, m.unit), ratio(a, b))
		}
	}
	if ours.failure != "" || theirs.failure != "" {
		fmt.Fprintf(w, "| The row `%s` | %s | %s | **failed** |\n", name, brief(ours.failure), brief(theirs.failure))
	}
}

func spread(samples []float64, unit string) string {
	if len(samples) == 0 {
		return ""
	}
	text := quantity(median(samples), unit)
	if len(samples) > 1 {
		text += fmt.Sprintf(" (%s–%s)", number(slices.Min(samples)), number(slices.Max(samples)))
	}
	return text
}

func ratio(ours, theirs []float64) string {
	if len(ours) == 0 || len(theirs) == 0 || median(theirs) == 0 {
		return ""
	}
	return times(median(ours) / median(theirs))
}

func times(ratio float64) string {
	if 0 < ratio && ratio <= 0.1 {
		return "1/" + number(1/ratio)
	}
	return number(ratio) + "×"
}

func quantity(v float64, unit string) string {
	if unit == "" || unit == "×" || unit == "%" {
		return number(v) + unit
	}
	return number(v) + " " + unit
}

// number keeps three significant digits, or all that are before the point.
func number(v float64) string {
	if v >= 100 {
		return humanize.Comma(int64(math.Round(v)))
	}
	return strconv.FormatFloat(v, 'g', 3, 64)
}

func counted(n int) string { return humanize.Comma(int64(n)) }

// brief fits a failure into a cell. The log has all of it.
func brief(failure string) string {
	line, _, _ := strings.Cut(failure, "\n")
	return strings.ReplaceAll(fmt.Sprintf("%.200s", line), "|", `\|`)
}
