package web

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/logpage"
	"github.com/trainyard-ml/trainyard/internal/logstream"
	"github.com/trainyard-ml/trainyard/internal/naming"
	"github.com/trainyard-ml/trainyard/internal/refusal"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/target"
)

const (
	// logRoute names one log in full, so that reading it needs no look at its job.
	logRoute = "/logs/{namespace}/{name}/{uid}/{log}"
	// maxLogs is the most that are offered, of the latest attempts. maxInnerJobs is how many steps' jobs are asked for theirs.
	maxLogs, maxInnerJobs = 2000, 50
)

func logRoutes(s *server) {
	s.api("GET "+jobRoute+"/logs", withRef((*request).listLogs))
	s.api("GET "+logRoute, (*request).readLog)
	s.api("GET "+logRoute+"/search", (*request).searchLog)
	s.file(logRoute, (*request).downloadLog)
}

// listedLog is one container's, in the store, on its node or both.
type listedLog struct {
	store.Log
	Route   string `json:"route"`
	Step    string `json:"step,omitempty"`
	PodName string `json:"podName,omitempty"`
	Stored  bool   `json:"stored"`
}

func (x *request) listLogs(ref Ref) (any, error) {
	subject, err := x.Commands.FindJob(x.ctx, ref)
	if err != nil {
		return nil, err
	}
	logs := []listedLog{}
	for _, owner := range append([]Subject{subject}, subject.Inner[max(len(subject.Inner)-maxInnerJobs, 0):]...) {
		own, err := x.logsOf(owner)
		if logs = append(logs, own...); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(logs, func(a, b listedLog) int {
		if subject.Kind == framework.PlainJob.Kind && a.PodCreated != b.PodCreated { // its pods carry no attempt
			return cmp.Compare(b.PodCreated, a.PodCreated)
		}
		return cmp.Or(b.Attempt-a.Attempt, cmp.Compare(a.Step, b.Step), naming.LeadFirst(a.Replica, b.Replica), cmp.Compare(b.PodCreated, a.PodCreated), mainFirst(a.Log)-mainFirst(b.Log))
	})
	return map[string]any{"logs": logs[:min(len(logs), maxLogs)], "ended": subject.Live == nil || subject.Live.State().Final()}, nil
}

func mainFirst(log store.Log) int {
	if log.Main {
		return 0
	}
	return 1
}

func (x *request) logsOf(owner Subject) (logs []listedLog, _ error) {
	pods, err := x.podsOf(owner)
	if err != nil {
		return nil, err
	}
	stored, err := x.Target.Files().Logs(x.ctx, owner.Job)
	if err != nil && !errors.Is(err, store.ErrNotFound) && !errors.Is(err, target.ErrNotInstalled) && len(pods) == 0 {
		return nil, err
	}
	places := map[string]int{}
	add := func(log store.Log) *listedLog {
		key := log.Pod + "/" + log.Container
		if _, known := places[key]; !known {
			places[key] = len(logs)
			logs = append(logs, listedLog{Log: log, Step: owner.Step, Route: fmt.Sprintf("/logs/%s/%s/%s/%s", owner.Namespace, owner.Name, owner.UID, log.ID())})
		}
		return &logs[places[key]]
	}
	for _, log := range stored {
		add(log).Stored = true
	}
	for _, pod := range pods {
		for _, status := range job.ContainerStatuses(pod) {
			// One that prepared the pod is offered only while it runs, or if it failed or printed.
			prepared := status.Name != naming.MainContainer(pod) && status.State.Terminated != nil && status.State.Terminated.ExitCode == 0
			if _, known := places[string(pod.UID)+"/"+status.Name]; known || logstream.Begun(status) && !prepared {
				add(naming.LogOf(pod, status.Name)).PodName = pod.Name
			}
		}
	}
	return slices.DeleteFunc(logs, func(log listedLog) bool { return owner.Replicas != nil && !owner.Replicas[log.Replica] }), nil
}

// openedLog is the log that a request names. Its warning says why only the node's end of it can be read.
type openedLog struct {
	logpage.Log
	name         store.Log
	from, before *logpage.Place
	warning      string
}

func (x *request) namedLog() (store.Job, store.Log, error) {
	name, err := store.ParseLogID(x.PathValue("log"))
	return store.Job{Namespace: x.namespace(), Name: x.PathValue("name"), UID: x.PathValue("uid")}, name, err
}

func (x *request) openLog() (log openedLog, _ error) {
	owner, name, err := x.namedLog()
	from, fromErr := logpage.ParsePlace(x.query("from"))
	before, beforeErr := logpage.ParsePlace(x.query("before"))
	if err = cmp.Or(err, fromErr, beforeErr); err != nil {
		return log, err
	}
	log = openedLog{name: name, from: from, before: before}
	log.Log, err = logpage.Open(x.ctx, x.Target.Files(), owner, name)
	switch {
	case errors.Is(err, store.ErrUnsupported):
		log.warning = err.Error() + ". Download gives all of it."
	case errors.Is(err, target.ErrNotInstalled) || errors.Is(err, store.ErrUnavailable) && x.query("pod") != "":
		log.warning = fmt.Sprintf("only the last %d lines are shown: %v", logpage.PageLines, err)
	default:
		return log, err
	}
	return log, nil
}

// fresh asks the node of the query's pod for what is not stored yet, and reports whether more may come.
func (x *request) fresh(log openedLog, after logpage.Place) (_ []logpage.Line, grows bool, _ error) {
	if x.query("pod") == "" {
		return nil, false, nil
	}
	pods := x.Target.Clientset.CoreV1()
	pod, err := pods.Pods(x.namespace()).Get(x.ctx, x.query("pod"), metav1.GetOptions{})
	if err != nil || string(pod.UID) != log.name.Pod {
		return nil, false, client.IgnoreNotFound(err)
	}
	grows = slices.ContainsFunc(job.ContainerStatuses(pod), func(status corev1.ContainerStatus) bool {
		return status.Name == log.name.Container && !logstream.Over(pod, &status)
	})
	lines, err := log.Fresh(x.ctx, pods, pod, log.name.Container, after)
	return lines, grows, client.IgnoreNotFound(err)
}

// tail is the end of a log that is still on its node.
type tail struct {
	Fresh   []logpage.Line `json:"fresh,omitempty"`
	Grows   bool           `json:"grows"`
	Warning string         `json:"warning,omitempty"`
}

// tailOf takes a node that does not answer for a warning, as the stored lines are still of use.
func (x *request) tailOf(log openedLog, after logpage.Place) tail {
	lines, grows, err := x.fresh(log, after)
	if err != nil {
		return tail{lines, true, cmp.Or(log.warning, "the last lines may be missing: "+x.Target.Explain(err).Error())}
	}
	return tail{lines, grows, log.warning}
}

// readLog gives the page from a place, or before one, or else the last. Only the first asks the node, so that a log opens at once.
func (x *request) readLog() (any, error) {
	log, err := x.openLog()
	if err != nil {
		return nil, err
	}
	answer := struct {
		logpage.Page
		tail
	}{tail: tail{Warning: log.warning}}
	if log.from == nil {
		answer.Page, err = log.Before(x.ctx, log.before)
	} else if answer.Page, err = log.From(x.ctx, *log.from); err == nil && !answer.More {
		answer.tail = x.tailOf(log, answer.End)
	}
	return answer, err
}

func (x *request) searchLog() (any, error) {
	text, err := x.searchText()
	if err != nil {
		return nil, err
	} else if text == "" {
		return nil, refusal.Invalidf("give the text to search for as q")
	}
	log, err := x.openLog()
	if err != nil {
		return nil, err
	}
	var answer struct {
		logpage.Matches
		tail
	}
	if answer.Matches, err = log.Search(x.ctx, text, *cmp.Or(log.from, &logpage.Place{}), log.before); err == nil && log.before == nil {
		answer.tail = x.tailOf(log, answer.End)
		answer.Fresh = slices.DeleteFunc(answer.Fresh, func(line logpage.Line) bool {
			return !strings.Contains(strings.ToLower(line.Text), strings.ToLower(text))
		})
	}
	return answer, err
}

// downloadLog gives the stored log or, where there is none, the node's.
func (x *request) downloadLog() (File, error) {
	owner, name, err := x.namedLog()
	if err != nil {
		return File{}, err
	}
	content, err := x.Target.Files().OpenLog(x.ctx, owner, name)
	if err != nil && x.query("pod") != "" {
		content, err = x.Target.Clientset.CoreV1().Pods(owner.Namespace).GetLogs(x.query("pod"), &corev1.PodLogOptions{Container: name.Container, Timestamps: true}).Stream(x.ctx)
	}
	return File{Name: fmt.Sprintf("%s-%s-%d.log", owner.Name, name.Replica, name.Attempt), Size: -1, Content: content}, err
}
