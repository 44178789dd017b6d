package rig

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Process is the id of a process on this machine, which has to be Linux.
type Process int

// ResidentMB is the memory that it holds now, in millions of bytes.
func (p Process) ResidentMB() float64 { return p.memory("VmRSS") }

// OwnMB leaves out mapped files, whose pages the kernel shares and may drop.
func (p Process) OwnMB() float64 { return p.memory("RssAnon") }

// PeakMB is the most that it has held.
func (p Process) PeakMB() float64 { return p.memory("VmHWM") }

func (p Process) memory(field string) float64 {
	kib := regexp.MustCompile(field + `:\s+(\d+) kB`).FindStringSubmatch(p.read("status"))[1]
	return Must(strconv.ParseFloat(kib, 64)) * 1024 / 1e6
}

// CPU is the processor time that it has used.
func (p Process) CPU() time.Duration {
	const tick = 10 * time.Millisecond
	stat := p.read("stat")
	afterName := strings.Fields(stat[strings.LastIndex(stat, ")")+1:])
	return time.Duration(Must(strconv.Atoi(afterName[11]))+Must(strconv.Atoi(afterName[12]))) * tick
}

func (p Process) read(file string) string {
	return string(Must(os.ReadFile(fmt.Sprintf("/proc/%d/%s", p, file))))
}
