package toolproto

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"unicode"
)

const maxName = 64

func set(words string) map[string]bool {
	members := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		members[word] = true
	}
	return members
}

// Names that some generator writes as they are, though its language refuses them.
// Changing these renames what generated clients use.
const pythonKeywords = `and as assert async await break class continue def del elif else except finally for from
	global if import in is lambda nonlocal not or pass raise return try while with yield `

var (
	reservedPackages = set(pythonKeywords)
	reservedFields   = set(pythonKeywords + `self descriptor all_fields cached_size default_instance default_instance_for_type
		descriptor_for_type initialization_error_string parser_for_type serialized_size unknown_fields`)
	reservedMethods  = set(`None True False Constructor Service Stub Tools`)
	reservedMessages = set(`None True False Builder Parser Types Descriptor Clear Clone Equals Swap`)
	javaKeywords     = set(`abstract boolean byte case catch char const default do double enum extends false final float goto
		implements instanceof int interface long native new null package private protected public short static strictfp
		super switch synchronized this throw throws transient true void volatile`)
)

// words splits a name at punctuation and at the capitals of camel case, into lower-case
// ASCII. It reports whether they stand for the whole name.
func words(name string) (parts []string, whole bool) {
	whole = true
	var word []byte
	flush := func() {
		if len(word) > 0 {
			parts, word = append(parts, string(word)), nil
		}
	}
	lower := func(i int) bool { return i < len(name) && name[i] >= 'a' && name[i] <= 'z' }
	upper := func(i int) bool { return name[i] >= 'A' && name[i] <= 'Z' }
	for i, r := range name {
		switch {
		case i >= maxName:
			flush()
			return parts, false
		case r > unicode.MaxASCII:
			whole = false
			flush()
		case unicode.IsLetter(r) || unicode.IsDigit(r):
			// "HTTPServer" ends a word before its S; "URLs" does not before its L.
			if upper(i) && len(word) > 0 && (!upper(i-1) || lower(i+1) && (name[i+1] != 's' || lower(i+2))) {
				flush()
			}
			word = append(word, byte(unicode.ToLower(r)))
		default:
			flush()
		}
	}
	flush()
	return parts, whole && len(parts) > 0
}

// spell returns a legal identifier for a name. Noun is put before a leading digit
// and after a reserved word.
func spell(name, noun string, reserved map[string]bool, write func([]string) string) (id string, whole bool) {
	parts, whole := words(name)
	if len(parts) == 0 || parts[0][0] <= '9' {
		parts = slices.Insert(parts, 0, noun)
	}
	if reserved[write(parts)] {
		parts = append(parts, noun)
	}
	return write(parts), whole
}

func snake(parts []string) string { return strings.Join(parts, "_") }

func pascal(parts []string) string {
	var b strings.Builder
	for _, part := range parts {
		b.WriteString(strings.ToUpper(part[:1]) + part[1:])
	}
	return b.String()
}

func suffix(name string) string {
	sum := sha256.Sum256([]byte(name))
	return "_" + hex.EncodeToString(sum[:4])
}

// Name is the identifier of a tool or a server.
type Name struct {
	// Plain is used unless another name has it too.
	Plain string
	// Unique ends in a hash of the name. It is always understood.
	Unique string
}

func newName(name, noun string, reserved map[string]bool, write func([]string) string) Name {
	id, whole := spell(name, noun, reserved, write)
	if !whole {
		return Name{id + suffix(name), id + suffix(name)}
	}
	return Name{id, id + suffix(name)}
}

// MethodName returns the names of a tool's method.
func MethodName(tool string) Name { return newName(tool, "tool", reservedMethods, pascal) }

// PackageName returns the names of a server within its package.
func PackageName(server string) Name { return newName(server, "server", reservedPackages, snake) }

// Identifiers returns the identifier of each of some distinct names. One that two names
// share goes to neither, so a call can never reach another tool than it did before.
func Identifiers(names []string, spell func(string) Name) []string {
	spelt, claims := make([]Name, len(names)), map[string]int{}
	for i, name := range names {
		spelt[i] = spell(name)
		claims[spelt[i].Plain]++
		claims[spelt[i].Unique]++
	}
	ids := make([]string, len(names))
	for i, name := range spelt {
		if ids[i] = name.Plain; claims[name.Plain] > 1 {
			ids[i] = name.Unique
		}
	}
	return ids
}

// Match returns the names that an identifier may stand for. An [Index] is for more than one question.
func Match(id string, names []string, spell func(string) Name) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		spelt := spell(name)
		return id != spelt.Plain && id != spelt.Unique
	})
}

// PackagePrefix starts the name of every typed package.
const PackagePrefix = "mcpgrpc.tools."

const (
	packageSuffix = ".v1"
	serviceName   = "Tools"
	streamingName = "StreamingTools"
	pathPrefix    = "mcpgrpc/tools/"
	pathVersion   = "/v1/"
	fileName      = "tools.proto"
	javaPrefix    = "io.github.mcpgrpc.tools."
)

// Service returns the full name of the service of the server with the given identifier.
func Service(id string) string { return PackagePrefix + id + packageSuffix + "." + serviceName }

// StreamingService is [Service] for the methods that stream progress.
func StreamingService(id string) string {
	return PackagePrefix + id + packageSuffix + "." + streamingName
}

// IsStreaming reports whether a full method name is in a [StreamingService].
func IsStreaming(fullMethod string) bool {
	return strings.Contains(fullMethod, packageSuffix+"."+streamingName+"/")
}

// MethodNames returns the method's name for each of some distinct tools, and then for more, which
// only some callers see. Those never take a name from the others.
func MethodNames(tools, more []string) []string {
	return append(Identifiers(tools, MethodName), Identifiers(slices.Concat(tools, more), MethodName)[len(tools):]...)
}

// Path returns the name of the file that declares [Service].
func Path(id string) string { return pathPrefix + id + pathVersion + fileName }

// SplitSymbol returns the server's identifier and the rest of a full name in a
// typed package, such as "Tools.Echo".
func SplitSymbol(symbol string) (id, rest string, ok bool) {
	symbol, ours := strings.CutPrefix(symbol, PackagePrefix)
	id, rest, ok = strings.Cut(symbol, packageSuffix+".")
	return id, rest, ours && ok
}

// SplitPath returns the server's identifier in the path of a file of a typed package.
func SplitPath(path string) (id string, ok bool) {
	path, ours := strings.CutPrefix(path, pathPrefix)
	id, _, ok = strings.Cut(path, pathVersion)
	return id, ours && ok
}

// IsPart reports whether the path of a file of a typed package is one that only [Split] gives.
func IsPart(path string) bool { return !strings.HasSuffix(path, pathVersion+fileName) }

// messageName names a nested message after its path, and marks the name as taken.
func messageName(path string, taken map[string]bool) string {
	name, whole := spell(path, "object", reservedMessages, pascal)
	// Generators make names with these endings, and Java refuses its outer class's.
	for _, ending := range []string{"Entry", "OrBuilder", "Request", "Response", "FieldNumber"} {
		if strings.HasSuffix(name, ending) {
			name += "Object"
		}
	}
	for ; !whole || taken[name]; whole = true {
		name += suffix(path)
	}
	taken[name] = true
	return name
}

// fold is what two field names must not share: generators drop the underscores.
func fold(name string) string { return strings.ReplaceAll(name, "_", "") }

// fieldNames names the fields of one message.
type fieldNames map[string]bool

// claim returns name, made longer if it is taken.
func (taken fieldNames) claim(name, property string) string {
	for taken[fold(name)] {
		name += suffix(property)
	}
	taken[fold(name)] = true
	return name
}

// name returns each field's name. Where two want the same, a property that is spelt
// just so keeps it, and the others get a hash; their order does not matter.
func (taken fieldNames) name(fields []*field) []string {
	names, wanted, accessors := make([]string, len(fields)), map[string][]int{}, map[string]bool{}
	for i, f := range fields {
		names[i] = newName(f.property, "field", reservedFields, snake).Plain
		key := fold(names[i])
		wanted[key] = append(wanted[key], i)
		for _, pattern := range accessorPatterns(f) {
			accessors[strings.Replace(pattern, "*", key, 1)] = true
		}
	}
	for key, rivals := range wanted {
		exact := slices.DeleteFunc(slices.Clone(rivals), func(i int) bool { return names[i] != fields[i].property })
		for _, i := range rivals {
			if accessors[key] || len(rivals) > 1 && (len(exact) != 1 || exact[0] != i) {
				names[i] += suffix(fields[i].property)
			}
		}
	}
	for i, f := range fields {
		names[i] = taken.claim(names[i], f.property)
	}
	return names
}

// accessorPatterns are the names that C++, C# or Java make from a field's.
func accessorPatterns(f *field) []string {
	switch {
	case f.form != single:
		return []string{"clear*", "add*", "mutable*", "*size", "*count", "*list", "*map", "*bytes", "*builder", "*orbuilder"}
	case f.kind == kindString:
		return []string{"clear*", "has*", "set*", "mutable*", "release*", "*bytes"}
	case f.kind.wireType() == kindString.wireType():
		return []string{"clear*", "has*", "mutable*", "release*", "*builder", "*orbuilder"}
	}
	return []string{"clear*", "has*", "set*"}
}
