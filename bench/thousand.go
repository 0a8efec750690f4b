package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	thousandPages = 5 // of each spider
	maxRunning    = 16
	// The slot comes startAllowance after the start. Idleness is measured for idleTime, settleTime after the last batch.
	startAllowance = 45 * time.Second
	settleTime     = 20 * time.Second
	idleTime       = 30 * time.Second
)

// thousandJob serves many spiders with 1,024 descriptors. All have the same slot, and none may catch up.
func thousandJob() {
	serveThousand("file", "")
	if *mongo != "" {
		serveThousand("MongoDB", fmt.Sprintf("store = %q\n", newDatabase()))
	}
}

func thousandConfig(origin string, slot time.Time) string {
	var config strings.Builder
	for i := range *spiders {
		fmt.Fprintf(&config, "[spiders.s%d]\nkey = ['sku']\nschedule = '%s * * *'\ncatch_up = false\noverlap = 'skip'\n",
			i, slot.UTC().Format("5 4 15"))
		fmt.Fprintf(&config, "per_host = 64\ntasks.urls = ['%s/p/{1..%d}']\n[spiders.s%d.pages.p]\n%s\n", origin, thousandPages, i, jsonRules)
	}
	return "timezone = 'UTC'\nlisten = '127.0.0.1:0'\n" + config.String()
}

func serveThousand(name, storeKey string) {
	s := &site{}
	defer s.close()
	p := newProject("")
	defer p.remove()
	slot := time.Now().Add(startAllowance).Truncate(time.Second)
	p.write("config.toml", storeKey+thousandConfig(s.listen(false).URL, slot))
	logPath := filepath.Join(p.dir, "serve.log")
	logFile := must(os.Create(logPath))
	defer func() { check(logFile.Close()) }()
	serve := p.limited("serve")
	serve.Stderr = logFile
	check(serve.Start())
	defer interrupt(serve)
	pid := strconv.Itoa(serve.Process.Pid)

	mostFiles := 0
	for bytes.Count(must(os.ReadFile(logPath)), []byte("batch closed")) < *spiders {
		mostFiles = max(mostFiles, openFiles(pid))
		if time.Since(slot) > 10*time.Minute {
			log.Panicf("not every spider ran:\n%s", must(os.ReadFile(logPath)))
		}
		time.Sleep(100 * time.Millisecond)
	}
	fmt.Printf("  %s: %d batches in %.1f s, with up to %d descriptors\n", name, *spiders, time.Since(slot).Seconds(), mostFiles)

	time.Sleep(settleTime)
	showIdle(pid, storeKey != "")
	dashboard := regexp.MustCompile(`http://127\.0\.0\.1:\d+/`).Find(must(os.ReadFile(logPath)))
	for _, path := range []string{"", "metrics"} {
		fmt.Printf("    GET /%s takes %.2f s\n", path, timeGet(string(dashboard)+path).Seconds())
	}
	p.checkThousand(slot)
}

// limited is like command, under a soft and hard limit of 1,024 descriptors.
func (p *project) limited(args ...string) *exec.Cmd {
	command := exec.Command("sh", append([]string{"-c", `ulimit -n 1024 && exec "$0" "$@"`, program("recrawl")}, args...)...)
	command.Dir = p.dir
	return command
}

func timeGet(url string) time.Duration {
	started := time.Now()
	response, err := http.Get(url)
	check(err)
	must(io.Copy(io.Discard, response.Body))
	check(response.Body.Close())
	if response.StatusCode != http.StatusOK {
		log.Panicf("%s gave %s", url, response.Status)
	}
	return time.Since(started)
}

// checkThousand checks that each spider has one whole batch, and that no more than maxRunning were open at once.
func (p *project) checkThousand(slot time.Time) {
	var batches []struct {
		State    string
		Items    int
		Slot     time.Time
		Started  time.Time `json:"started_at"`
		Finished time.Time `json:"finished_at"`
	}
	started := time.Now()
	check(json.Unmarshal(must(p.limited("batches", "--format", "json").Output()), &batches))
	fmt.Printf("    `batches` takes %.2f s\n", time.Since(started).Seconds())
	if len(batches) != *spiders {
		log.Panicf("there are %d batches", len(batches))
	}
	for _, b := range batches {
		open := 0
		for _, other := range batches {
			if !other.Started.After(b.Started) && other.Finished.After(b.Started) {
				open++
			}
		}
		if b.State != "done" || b.Items != thousandPages || !b.Slot.Equal(slot) || open > maxRunning {
			log.Panicf("a wrong batch, one of %d at once: %+v", open, b)
		}
	}
}

// showIdle prints what a process and its plugins take while nothing is due.
func showIdle(pid string, withMongod bool) {
	own := family(pid)
	var mongods []string
	if withMongod {
		mongods = localMongods()
	}
	ownBefore := cpuTime(own)
	mongodBefore := cpuTime(mongods)
	time.Sleep(idleTime)
	percent := func(used time.Duration) float64 { return 100 * used.Seconds() / idleTime.Seconds() }
	var resident, peak int64
	for _, member := range own {
		resident += statusBytes(member, "VmRSS:")
		peak += statusBytes(member, "VmHWM:")
	}
	fmt.Printf("    idle: %.2f%% of a core, %d MiB (at most %d), %d descriptors\n",
		percent(cpuTime(own)-ownBefore), resident>>20, peak>>20, openFiles(pid))
	if len(mongods) > 0 {
		fmt.Printf("    mongod: %.2f%% of a core\n", percent(cpuTime(mongods)-mongodBefore))
	}
}

// family returns a process and its children.
func family(pid string) []string {
	pids := []string{pid}
	for _, list := range must(filepath.Glob("/proc/" + pid + "/task/*/children")) {
		children, _ := os.ReadFile(list) // A thread may have ended.
		pids = append(pids, strings.Fields(string(children))...)
	}
	return pids
}

// localMongods returns the mongod processes of this machine whose command line has the port of -mongo.
func localMongods() (pids []string) {
	_, port, _ := strings.Cut(*mongo, ":")
	for _, path := range must(filepath.Glob("/proc/[0-9]*/cmdline")) {
		line, _ := os.ReadFile(path) // The process may have ended.
		program, args, _ := strings.Cut(string(line), "\x00")
		if filepath.Base(program) == "mongod" && strings.Contains(args, port) {
			pids = append(pids, filepath.Base(filepath.Dir(path)))
		}
	}
	return pids
}

// cpuTime adds up the user and system time of processes.
func cpuTime(pids []string) (total time.Duration) {
	const tick = 10 * time.Millisecond
	for _, pid := range pids {
		_, afterName, _ := strings.Cut(string(must(os.ReadFile("/proc/"+pid+"/stat"))), ") ")
		for _, ticks := range strings.Fields(afterName)[11:13] {
			total += time.Duration(must(strconv.Atoi(ticks))) * tick
		}
	}
	return total
}

func statusBytes(pid, name string) int64 {
	_, line, _ := strings.Cut(string(must(os.ReadFile("/proc/"+pid+"/status"))), name)
	var kibibytes int64
	must(fmt.Sscan(line, &kibibytes))
	return kibibytes << 10
}

func openFiles(pid string) int { return len(must(os.ReadDir("/proc/" + pid + "/fd"))) }
