package metrics

import (
	"testing"

	lua "github.com/yuin/gopher-lua"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

// argoHealth runs the script for the object's kind with no more libraries than Argo CD opens.
func argoHealth(t *testing.T, object *unstructured.Unstructured) (status, message string) {
	t.Helper()
	var patch struct{ Data map[string]string }
	readYAML(t, "argocd-health.yaml", &patch)
	state := lua.NewState(lua.Options{SkipOpenLibs: true})
	defer state.Close()
	lua.OpenBase(state)
	state.SetGlobal("obj", toLua(state, object.Object))
	if err := state.DoString(patch.Data["resource.customizations.health.stagger.dev_"+object.GetKind()]); err != nil {
		t.Fatal(err)
	}
	result := state.Get(-1)
	return state.GetField(result, "status").String(), state.GetField(result, "message").String()
}

func toLua(state *lua.LState, value any) lua.LValue {
	table := state.NewTable()
	switch value := value.(type) {
	case string:
		return lua.LString(value)
	case bool:
		return lua.LBool(value)
	case int64:
		return lua.LNumber(value)
	case float64:
		return lua.LNumber(value)
	case []any:
		for _, item := range value {
			table.Append(toLua(state, item))
		}
	case map[string]any:
		for key, item := range value {
			table.RawSetString(key, toLua(state, item))
		}
	default:
		return lua.LNil
	}
	return table
}

// These states pass too quickly to be caught on a cluster. TestRealOperator has the others.
func TestArgoHealthWhileTheOperatorWorks(t *testing.T) {
	const unseen = "Waiting for Stagger to see the last edit"
	for status, want := range map[string]string{
		`null`:                    unseen,
		`{observedGeneration: 0}`: unseen,
		`{observedGeneration: 1, conditions: [{type: Ready, status: "True"}]}`:                     unseen,
		`{observedGeneration: 2, conditions: [{type: Ready, status: "False", message: swapping}]}`: "swapping",
	} {
		object := &unstructured.Unstructured{}
		err := yaml.Unmarshal([]byte("{kind: Context, metadata: {generation: 2}, status: "+status+"}"), &object.Object)
		if err != nil {
			t.Fatal(err)
		}
		if health, message := argoHealth(t, object); health != "Progressing" || message != want {
			t.Errorf("status %s gives %s: %s, want Progressing: %s", status, health, message, want)
		}
	}
}
