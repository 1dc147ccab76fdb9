package readiness

import (
	"errors"
	"fmt"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/ext"
	"k8s.io/utils/lru"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

// costLimit ends the evaluation for one object. It allows a walk over some thousands of list entries.
const costLimit = 100_000

var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(cel.Variable("self", cel.DynType), cel.OptionalTypes(),
		cel.CrossTypeNumericComparisons(true), ext.Strings())
})

type compiled struct {
	program cel.Program
	err     error
}

// programs keeps each expression compiled, because a class is validated on every pass.
var programs = lru.New(1024)

func compile(expression string) (cel.Program, error) {
	if known, ok := programs.Get(expression); ok {
		result, _ := known.(compiled)
		return result.program, result.err
	}
	program, err := compileAnew(expression)
	programs.Add(expression, compiled{program, err})
	return program, err
}

func compileAnew(expression string) (cel.Program, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	ast, issues := env.Compile(expression)
	if faults := issues.Errors(); len(faults) > 0 {
		return nil, fmt.Errorf("line %d, column %d: %s",
			max(1, faults[0].Location.Line()), max(0, faults[0].Location.Column())+1, faults[0].Message)
	}
	if output := ast.OutputType(); !output.IsExactType(cel.BoolType) && !output.IsExactType(cel.DynType) {
		return nil, fmt.Errorf("it gives a value of type %s, and must give true or false", output)
	}
	return env.Program(ast, cel.CostLimit(costLimit))
}

func evaluate(expression string, object map[string]any) (bool, error) {
	program, err := compile(expression)
	if err != nil {
		return false, err
	}
	result, _, err := program.Eval(map[string]any{"self": object})
	if err != nil {
		return false, err
	}
	ready, isBool := result.Value().(bool)
	if !isBool {
		return false, errors.New("the result is neither true nor false")
	}
	return ready, nil
}

// Validate refuses the first ready expression that does not compile.
func Validate(manages []v1alpha1.ManagedKind) error {
	for i, kind := range manages {
		if kind.Ready == "" {
			continue
		}
		if _, err := compile(kind.Ready); err != nil {
			return fmt.Errorf("manages[%d].ready: %w", i, err)
		}
	}
	return nil
}
