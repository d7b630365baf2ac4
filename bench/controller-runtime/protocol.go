package main

import (
	"bufio"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	echoAnnotation     = "bench.example.com/echo"
	revisionAnnotation = "bench.example.com/revision"
)

type settings struct {
	namespace, lease string
	pods, widgets    int
	deployments      bool
}

func settingsFromEnv() (settings, error) {
	s := settings{
		namespace:   os.Getenv("BENCH_NAMESPACE"),
		lease:       os.Getenv("BENCH_LEASE"),
		deployments: os.Getenv("BENCH_CHILD") == "deployment",
	}
	for name, count := range map[string]*int{"BENCH_PODS": &s.pods, "BENCH_WIDGETS": &s.widgets} {
		if text := os.Getenv(name); text != "" {
			n, err := strconv.ParseUint(text, 10, 31)
			if err != nil {
				return s, fmt.Errorf("%s is not a count: %w", name, err)
			}
			*count = int(n)
		}
	}
	return s, nil
}

// progress tells the harness when the expected work is done.
type progress struct {
	podsLeft, widgetsLeft atomic.Int64
	widgetsSeen           []atomic.Bool
}

func newProgress(s settings) *progress {
	p := &progress{widgetsSeen: make([]atomic.Bool, s.widgets)}
	p.podsLeft.Store(int64(s.pods))
	p.widgetsLeft.Store(int64(s.widgets))
	return p
}

func (p *progress) pod(pod *corev1.Pod) {
	if p.podsLeft.Add(-1) == 0 {
		fmt.Println("pods")
	}
	if word, ok := pod.Annotations[echoAnnotation]; ok {
		fmt.Println("echo", word)
	}
}

func (p *progress) widget(widget *Widget) {
	i := widget.Spec.Index
	if i >= 0 && i < len(p.widgetsSeen) && !p.widgetsSeen[i].Swap(true) && p.widgetsLeft.Add(-1) == 0 {
		fmt.Println("widgets")
	}
}

// serve answers the harness's commands.
func serve(ctx context.Context, cached client.Reader) error {
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		switch command, argument, _ := strings.Cut(strings.TrimSpace(lines.Text()), " "); command {
		case "settle":
			// Twice, because a sync.Pool keeps its contents for one more cycle.
			debug.FreeOSMemory()
			debug.FreeOSMemory()
			fmt.Println("settled")
		case "read":
			rounds, err := strconv.Atoi(argument)
			if err != nil {
				return fmt.Errorf("read takes a number of rounds: %w", err)
			}
			if err := read(ctx, cached, rounds); err != nil {
				return err
			}
		default:
			return fmt.Errorf("unknown command %q", command)
		}
	}
	return lines.Err()
}

func read(ctx context.Context, cached client.Reader, rounds int) error {
	var list corev1.PodList
	if err := cached.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	keys := make([]client.ObjectKey, len(list.Items))
	for i := range list.Items {
		keys[i] = client.ObjectKeyFromObject(&list.Items[i])
	}

	var containers, revisions int
	for _, key := range keys {
		var pod corev1.Pod
		if err := cached.Get(ctx, key, &pod); err != nil {
			return err
		}
		revision, _ := strconv.Atoi(pod.Annotations[revisionAnnotation])
		revisions += revision
		containers += len(pod.Spec.Containers) + len(pod.Status.ContainerStatuses)
	}

	var spent time.Duration
	for range rounds {
		rand.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
		start := time.Now()
		for _, key := range keys {
			var pod corev1.Pod
			if err := cached.Get(ctx, key, &pod); err != nil {
				return err
			}
		}
		spent += time.Since(start)
	}
	fmt.Println("read", len(keys), containers, revisions, spent.Nanoseconds())
	return nil
}
