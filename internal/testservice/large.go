package testservice

import (
	"fmt"
	"strings"
)

// LargeAPI returns a .proto file with one service, big.Big. Each of its messages has nine fields
// with comments, and reaches all the others.
func LargeAPI(methods, types int) string {
	const comment = "// What this is for, in a line. And a second sentence that says a little more about it.\n"
	var out strings.Builder
	out.WriteString("syntax = \"proto3\";\npackage big;\nenum State { NEW = 0; OPEN = 1; DONE = 2; }\nservice Big {\n")
	for i := range methods {
		fmt.Fprintf(&out, "%srpc Method%d(Type%d) returns (Type%d);\n", comment, i, 2*i%types, (2*i+1)%types)
	}
	out.WriteString("}\n")
	for i := range types {
		fmt.Fprintf(&out, "message Type%d {\n", i)
		for n, kind := range []string{
			"string", "int64", "bool", "State", "map<string, string>", "double",
			fmt.Sprint("Type", (i+1)%types), fmt.Sprint("repeated Type", (7*i+3)%types), fmt.Sprint("Type", (13*i+5)%types),
		} {
			fmt.Fprintf(&out, "%s%s field_%d = %d;\n", comment, kind, n, n+1)
		}
		out.WriteString("}\n")
	}
	return out.String()
}
