package standin

import (
	"context"
	"runtime"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	coordinationv1 "k8s.io/client-go/applyconfigurations/coordination/v1"
	"k8s.io/client-go/kubernetes"
)

const loopback = "127.0.0.1"

// The node says "linux" on any host, because that is what manifests select.
var nodeLabels = labels.Set{
	corev1.LabelHostname:   NodeName,
	corev1.LabelOSStable:   "linux",
	corev1.LabelArchStable: runtime.GOARCH,
}

func register(ctx context.Context, client kubernetes.Interface, logPort int32) error {
	now := metav1.Now()
	_, err := client.CoreV1().Nodes().Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: NodeName, Labels: nodeLabels},
		Status: corev1.NodeStatus{
			Capacity:        corev1.ResourceList{corev1.ResourcePods: resource.MustParse("100k")},
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: loopback}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: logPort}},
			Conditions: []corev1.NodeCondition{{
				Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady",
				LastHeartbeatTime: now, LastTransitionTime: now,
			}},
		},
	}, metav1.CreateOptions{})
	return err
}

// renewLease is the heartbeat that keeps the controller manager from marking the node lost.
func (n *Node) renewLease(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		lease := coordinationv1.Lease(NodeName, corev1.NamespaceNodeLease).WithSpec(coordinationv1.LeaseSpec().
			WithHolderIdentity(NodeName).WithLeaseDurationSeconds(40).WithRenewTime(metav1.NowMicro()))
		_, err := n.client.CoordinationV1().Leases(corev1.NamespaceNodeLease).
			Apply(ctx, lease, metav1.ApplyOptions{FieldManager: NodeName, Force: true})
		if err != nil && ctx.Err() == nil {
			n.log.Error("renewing the node's lease", "error", err)
		}
	}, 10*time.Second)
}
