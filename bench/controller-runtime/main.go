// Command bench-controller-runtime is the benchmark's operator on
// controller-runtime. ../README.md has its contract with the harness.
package main

import (
	"context"
	"fmt"
	"os"

	"go.uber.org/zap/zapcore"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

const (
	workers      = 4
	fieldManager = "bench"
)

func main() {
	ctrl.SetLogger(zap.New(zap.Level(zapcore.WarnLevel)))
	if err := run(ctrl.SetupSignalHandler()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	// A plain list costs both this process and the API server less than a streamed one.
	if err := os.Setenv("KUBE_FEATURE_WatchListClient", "false"); err != nil {
		return err
	}
	settings, err := settingsFromEnv()
	if err != nil {
		return err
	}
	mgr, err := newManager(settings)
	if err != nil {
		return err
	}

	var child client.Object = &corev1.ConfigMap{}
	if settings.deployments {
		child = &appsv1.Deployment{}
	}
	// Asking for the informers now keeps a standby's caches warm.
	for _, kind := range []client.Object{&corev1.Pod{}, &Widget{}, child} {
		if _, err := mgr.GetCache().GetInformer(ctx, kind); err != nil {
			return err
		}
	}

	progress := newProgress(settings)
	pods := &podReconciler{mgr.GetClient(), progress}
	if err := ctrl.NewControllerManagedBy(mgr).For(&corev1.Pod{}).Complete(pods); err != nil {
		return err
	}
	widgets := &widgetReconciler{mgr.GetClient(), progress, settings.deployments}
	if err := ctrl.NewControllerManagedBy(mgr).For(&Widget{}).Owns(child).Complete(widgets); err != nil {
		return err
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		if !mgr.GetCache().WaitForCacheSync(ctx) {
			return
		}
		defer stop()
		fmt.Println("ready")
		if err := serve(ctx, mgr.GetClient()); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}()
	return mgr.Start(ctx)
}

func newManager(settings settings) (ctrl.Manager, error) {
	scheme := runtime.NewScheme()
	if err := clientgoscheme.AddToScheme(scheme); err != nil {
		return nil, err
	}
	addWidgetsToScheme(scheme)

	// By default there is no rate limit, and built-in kinds travel as protobuf.
	cfg, err := ctrl.GetConfig()
	if err != nil {
		return nil, err
	}
	// On loopback, gzip has nothing to save.
	cfg.DisableCompression = true

	caches := cache.Options{DefaultTransform: cache.TransformStripManagedFields()}
	if settings.namespace != "" {
		caches.DefaultNamespaces = map[string]cache.Config{settings.namespace: {}}
	}
	return ctrl.NewManager(cfg, ctrl.Options{
		Scheme:                        scheme,
		Cache:                         caches,
		Client:                        client.Options{FieldOwner: fieldManager},
		Controller:                    config.Controller{MaxConcurrentReconciles: workers},
		Metrics:                       metricsserver.Options{BindAddress: "127.0.0.1:0"},
		HealthProbeBindAddress:        "127.0.0.1:0",
		LeaderElection:                settings.lease != "",
		LeaderElectionID:              settings.lease,
		LeaderElectionNamespace:       settings.namespace,
		LeaderElectionReleaseOnCancel: true,
	})
}
