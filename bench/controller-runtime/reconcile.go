package main

import (
	"context"
	"maps"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

type podReconciler struct {
	client.Client
	progress *progress
}

func (r *podReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var pod corev1.Pod
	if err := r.Get(ctx, req.NamespacedName, &pod); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	r.progress.pod(&pod)
	return ctrl.Result{}, nil
}

type widgetReconciler struct {
	client.Client
	progress    *progress
	deployments bool
}

func (r *widgetReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var widget Widget
	if err := r.Get(ctx, req.NamespacedName, &widget); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}

	keepChild := r.ensureConfigMap
	if r.deployments {
		keepChild = r.applyDeployment
	}
	if err := keepChild(ctx, &widget); err != nil {
		return ctrl.Result{}, err
	}

	status := WidgetStatus{Child: widget.Name, ObservedGeneration: widget.Generation}
	if widget.Status != status {
		patch := client.MergeFrom(widget.DeepCopy())
		widget.Status = status
		if err := r.Status().Patch(ctx, &widget, patch); err != nil {
			return ctrl.Result{}, err
		}
	}
	r.progress.widget(&widget)
	return ctrl.Result{}, nil
}

// ensureConfigMap creates the child, or merge-patches it when it differs.
// controllerutil.CreateOrPatch would do the same with several conversions to
// unstructured on each pass, which would cost this contender CPU.
func (r *widgetReconciler) ensureConfigMap(ctx context.Context, widget *Widget) error {
	data := map[string]string{
		"image":    widget.Spec.Image,
		"message":  widget.Spec.Message,
		"replicas": strconv.Itoa(int(widget.Spec.Replicas)),
	}
	var child corev1.ConfigMap
	err := r.Get(ctx, client.ObjectKeyFromObject(widget), &child)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	if err == nil && maps.Equal(child.Data, data) && metav1.IsControlledBy(&child, widget) {
		return nil
	}

	before := child.DeepCopy()
	child.Name, child.Namespace, child.Data = widget.Name, widget.Namespace, data
	if err := ctrl.SetControllerReference(widget, &child, r.Scheme()); err != nil {
		return err
	}
	if err == nil {
		return r.Patch(ctx, &child, client.MergeFrom(before))
	}
	// The cache may be behind our own create; the child's event brings us back.
	return client.IgnoreAlreadyExists(r.Create(ctx, &child))
}

func (r *widgetReconciler) applyDeployment(ctx context.Context, widget *Widget) error {
	labels := map[string]string{"app": widget.Name}
	owner := metav1ac.OwnerReference().
		WithAPIVersion(widgetVersion.String()).WithKind("Widget").
		WithName(widget.Name).WithUID(widget.UID).
		WithController(true).WithBlockOwnerDeletion(true)
	container := corev1ac.Container().
		WithName("app").
		WithImage(widget.Spec.Image).
		WithEnv(corev1ac.EnvVar().WithName("MESSAGE").WithValue(widget.Spec.Message)).
		WithPorts(corev1ac.ContainerPort().WithName("http").WithContainerPort(8080))
	deployment := appsv1ac.Deployment(widget.Name, widget.Namespace).
		WithOwnerReferences(owner).
		WithSpec(appsv1ac.DeploymentSpec().
			WithReplicas(widget.Spec.Replicas).
			WithSelector(metav1ac.LabelSelector().WithMatchLabels(labels)).
			WithTemplate(corev1ac.PodTemplateSpec().
				WithLabels(labels).
				WithSpec(corev1ac.PodSpec().WithContainers(container))))
	return r.Apply(ctx, deployment, client.ForceOwnership)
}
