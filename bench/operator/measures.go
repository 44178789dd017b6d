package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ml/trainyard/bench/internal/rig"
)

const (
	largeReplicas                        = 1000
	smallRounds                          = 31
	fewJobs, allJobs                     = 200, 2000
	foreignPods, foreignConfigMaps       = 5000, 700
	configMapSize                        = 200_000
	idleSpan, restSpan, pauseBetweenJobs = 30 * time.Second, 10 * time.Second, 500 * time.Millisecond
)

// idle counts writes while one job runs. One that is stuck would get an event that says why.
func idle(ctx context.Context, s *subject) {
	space := s.newSpace(ctx)
	defer space.empty(ctx)
	space.timeJob(ctx, "running", 2)
	space.report(ctx, "running-master-0")
	space.report(ctx, "running-worker-0")
	before := s.settle(ctx)
	time.Sleep(idleSpan)
	written, sum := s.writes(ctx).since(before)
	fmt.Printf("idle: %.0f writes in %s, leases apart %v\n", sum, idleSpan, written)
	if s.process != 0 {
		fmt.Printf("idle: %.0f MB, of which %.0f are not the program's file\n", s.process.ResidentMB(), s.process.OwnMB())
	}
}

func smallJob(ctx context.Context, s *subject) {
	space := s.newSpace(ctx)
	defer space.empty(ctx)
	serial := 0
	took := rig.Repeat(smallRounds, func() time.Duration {
		time.Sleep(pauseBetweenJobs)
		serial++
		return space.timeJob(ctx, "small-"+strconv.Itoa(serial), 2)
	})
	fmt.Printf("small: a job of 2 replicas has its pods after %.1f ms\n", took.Seconds()*1000)
}

// largeJob takes turns with its floor, so that a change in the machine's speed falls on both.
func largeJob(ctx context.Context, s *subject) {
	var times, floors, ratios, writes, opening, allWrites []float64
	for range *rounds {
		space := s.newSpace(ctx)
		before := s.settle(ctx)
		took := space.timeJob(ctx, "large", largeReplicas).Seconds()
		_, sum := s.settle(ctx).since(before)
		writes = append(writes, (sum-1)/largeReplicas) // one was the job's creation
		made := rig.Must(s.typed.CoreV1().Pods(space.name).List(ctx, metav1.ListOptions{})).Items
		if slices.ContainsFunc(made, isGated) {
			opening = append(opening, rig.Time(func() { space.openGates(ctx, "large-master-0") }).Seconds())
			_, sum = s.settle(ctx).since(before)
			allWrites = append(allWrites, (sum-2)/largeReplicas)
		}
		space.empty(ctx)

		space = s.newSpace(ctx)
		s.settle(ctx)
		floor := space.timeCopies(ctx, made).Seconds()
		space.empty(ctx)
		times, floors, ratios = append(times, took), append(floors, floor), append(ratios, took/floor)
	}
	fmt.Printf("large: a job of %d replicas has its pods after %.2f s; posting them takes %.2f s; %.2fx (%.2f to %.2f)\n",
		largeReplicas, rig.Median(times), rig.Median(floors), rig.Median(ratios), slices.Min(ratios), slices.Max(ratios))
	fmt.Printf("large: %.2f writes for each replica\n", rig.Median(writes))
	if len(opening) > 0 {
		fmt.Printf("large: once the master has an address, the workers' gates are lifted in %.2f s; %.2f writes for each replica in all\n", rig.Median(opening), rig.Median(allWrites))
	}
	if s.process != 0 {
		fmt.Printf("large: %.0f MB at the peak\n", s.process.PeakMB())
	}
}

func jobBehind(ctx context.Context, s *subject) {
	took := rig.Repeat(*rounds, func() time.Duration {
		space := s.newSpace(ctx)
		defer space.empty(ctx)
		defer space.submit(ctx, "large", largeReplicas)()
		// By then the operator is at work on the large one, which is the harder case.
		time.Sleep(100 * time.Millisecond)
		return space.timeJob(ctx, "small", 2)
	})
	fmt.Printf("behind: a job of 2 replicas, 0.1 s after one of %d, has its pods after %.3f s\n", largeReplicas, took.Seconds())
}

func manyJobs(ctx context.Context, s *subject) {
	burst := func(count int) float64 {
		space := s.newSpace(ctx)
		defer space.empty(ctx)
		return rig.Time(func() {
			waits := make([]func() time.Duration, count)
			inParallel(ctx, count, func(i int) { waits[i] = space.submit(ctx, "job-"+strconv.Itoa(i), 2) })
			for _, await := range waits {
				await()
			}
		}).Seconds()
	}
	few, all := rig.Repeat(min(*rounds, 3), func() float64 { return burst(fewJobs) }), burst(allJobs)
	fmt.Printf("many: %d jobs of 2 replicas have their pods after %.1f s, and %d after %.1f s; %.1fx\n", fewJobs, few, allJobs, all, all/few)
}

// foreignObjects measures what other people's objects cost.
func foreignObjects(ctx context.Context, s *subject) {
	if s.process == 0 {
		fmt.Println("foreign: not measured, as memory needs -pid")
		return
	}
	space := s.newSpace(ctx)
	defer space.empty(ctx)
	time.Sleep(restSpan)
	before, core := s.process.ResidentMB(), s.typed.CoreV1()
	named := func(i int) metav1.ObjectMeta { return metav1.ObjectMeta{Name: "other-" + strconv.Itoa(i)} }
	spec := corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "example.invalid/other"}}}
	inParallel(ctx, foreignPods, func(i int) {
		rig.Must(core.Pods(space.name).Create(ctx, &corev1.Pod{ObjectMeta: named(i), Spec: spec}, metav1.CreateOptions{}))
	})
	data := map[string]string{"data": strings.Repeat("x", configMapSize)}
	inParallel(ctx, foreignConfigMaps, func(i int) {
		rig.Must(core.ConfigMaps(space.name).Create(ctx, &corev1.ConfigMap{ObjectMeta: named(i), Data: data}, metav1.CreateOptions{}))
	})
	time.Sleep(restSpan)
	after := s.process.ResidentMB()
	fmt.Printf("foreign: %d pods and %d ConfigMaps of %d kB add %.1f MB to %.0f MB\n", foreignPods, foreignConfigMaps, configMapSize/1000, after-before, before)
}
