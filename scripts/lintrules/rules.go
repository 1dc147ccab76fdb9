//go:build ruleguard

// Package gorules holds the rules that golangci-lint runs through gocritic's ruleguard. No program imports it.
package gorules

import "github.com/quasilyte/go-ruleguard/dsl"

// hiddenInIf refuses an assignment at the start of an if. It looks at the parent, because no pattern matches every
// chain of else-ifs. gocritic's initClause refuses the statements that are not assignments.
func hiddenInIf(m dsl.Matcher) {
	m.Match(
		`$*_ = $*_`,
		`$_ += $_`, `$_ -= $_`, `$_ *= $_`, `$_ /= $_`, `$_ %= $_`,
		`$_ &= $_`, `$_ |= $_`, `$_ ^= $_`, `$_ &^= $_`, `$_ <<= $_`, `$_ >>= $_`,
	).
		Where(m["$$"].Node.Parent().Is("IfStmt")).
		Report(`this assignment hides in a condition; put it on the line before`)
}

// hiddenInSwitch lets a switch begin with a := declaration, and with no other statement.
func hiddenInSwitch(m dsl.Matcher) {
	m.Match(
		`switch $init; { $*_ }`,
		`switch $init; $_ { $*_ }`,
		`switch $init; $_.(type) { $*_ }`,
		`switch $init; $_ := $_.(type) { $*_ }`,
	).
		Where(!m["init"].Text.Matches(`^[\pL\pN_,\s]+:=`)).
		Report(`a statement hides in this switch; put it on the line before`)
}
