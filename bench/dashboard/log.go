package main

import (
	"fmt"
	"log"
	"strings"
	"time"
)

// printGigabyte prints ten million lines of 100 bytes, slowly enough for none to leave the node before it is stored.
const printGigabyte = `
import sys, time
for block in range(1000):
    sys.stdout.write("".join("line %08d %s\n" % (block * 10000 + i, "x" * 85) for i in range(10000)))
    time.sleep(0.03)
`

// settling is how long a new background process takes to free the garbage of its start. That, or what is left of storing the log, would hide what reading takes.
const settling = 15 * time.Second

const lastLine = "line 09999999"

type page struct {
	Lines      []struct{ Text string }
	Start, End string
	Next       *string
}

func (p page) endsLog() bool {
	return len(p.Lines) > 0 && strings.HasPrefix(p.Lines[len(p.Lines)-1].Text, lastLine)
}

func (b *bench) longLog() {
	b.Shell(`mkdir project; cd project; "$T" run -d --name loud -- python3 -c '` + printGigabyte + `'; "$T" wait loud`)
	var route string
	var last page
	open := func() {
		var listed struct{ Logs []struct{ Route string } }
		b.ask("/jobs/default/loud/logs?kind=PyTorchJob", &listed)
		route = listed.Logs[0].Route
		b.ask(route, &last)
	}
	for began := time.Now(); !last.endsLog(); time.Sleep(time.Second) {
		if open(); time.Since(began) > 5*time.Minute {
			log.Panic("the log's last line was never stored")
		}
	}
	b.Shell(`cat home/store/jobs/default/loud/*/logs/*/* > stored; "$T" down; "$T" up`)
	time.Sleep(settling)
	tail, grep := timed(21, func() { b.Shell(`tail -n 500 stored`) }), timed(3, func() { b.Shell(`LC_ALL=C grep -ci 'line 00000007' stored`) })

	before := b.Daemon().ResidentMB()
	most := before
	compare("opening a 1 GB log at its end", timed(21, open), "tail -n 500", tail)
	compare("the page before", timed(21, func() { b.ask(route+"?before="+last.Start, &last) }), "tail -n 500", tail)
	stop, peak := make(chan struct{}), make(chan float64)
	go func() {
		for {
			select {
			case <-stop:
				peak <- most
				return
			case <-time.After(200 * time.Millisecond):
				most = max(most, b.Daemon().ResidentMB())
			}
		}
	}()
	compare("searching all that is kept", timed(3, func() { b.findFirstLines(route) }), "grep -i", grep)
	close(stop)
	fmt.Printf("%-30s %7.0f MB, from %.0f MB\n", "most memory meanwhile", <-peak, before)
	b.Shell(`rm stored; "$T" rm loud`)
}

func (b *bench) findFirstLines(route string) {
	found := page{Next: new("")}
	for found.Next != nil {
		b.ask(route+"/search?q=line+00000007&before="+*found.Next, &found)
	}
	if len(found.Lines) != 1 {
		log.Panicf("the search found %v", found.Lines)
	}
}
