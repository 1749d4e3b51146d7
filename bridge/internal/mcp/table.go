package mcp

// Kind is what a method is about. It decides how a merged front names the thing, and which
// patterns of a rule apply to it.
type Kind uint8

// The kinds. A skill, its files and its directories are resources that keep their place among each other.
const (
	Other Kind = iota
	Tool
	Prompt
	Resource
	Skill
	Event
	Task
)

var kinds = [...]struct{ noun, list, get string }{
	Tool:     {"tool", ListTools, GetTool},
	Prompt:   {"prompt", ListPrompts, ""},
	Resource: {"resource", ListResources, ""},
	Skill:    {"skill", ListSkills, ""},
	Event:    {"event", ListEvents, GetEvent},
	Task:     {"task", "", ""},
}

func (k Kind) String() string { return kinds[k].noun }

// List returns the method that lists things of this kind, or "".
func (k Kind) List() string { return kinds[k].list }

// Get returns the bridge's own method that finds one listed thing by its name, or "".
func (k Kind) Get() string { return kinds[k].get }

// HasURI reports whether things of this kind go by a URI, and not by a name.
func (k Kind) HasURI() bool { return k == Resource || k == Skill }

// Trait is one fact about a method.
type Trait uint16

// The traits.
const (
	// Asks says that a server may ask questions while it serves the method.
	Asks Trait = 1 << iota
	// Content says that it returns a server's content or changes something there, so hooks see it.
	Content
	// LongLived says that it lasts until its caller ends it.
	LongLived
	// Subscription says that each of its notifications carries the request's id, as [MetaSubscriptionID].
	Subscription
	// Cacheable says that its result has ttlMs and cacheScope.
	Cacheable
	// NameHeader says that HTTP repeats its subject in Mcp-Name.
	NameHeader
	// ArgumentHeaders says that HTTP repeats the arguments that its subject's schema marks.
	ArgumentHeaders
	// Audited says that each request gets an audit line, and AuditedFailures that each failure does.
	Audited
	AuditedFailures
	// Open says that whoever sees a server may send it, whatever else the rules say.
	Open
	// Hidden says that no caller sends it.
	Hidden
)

// Method is what the bridge knows of one method.
type Method struct {
	About Kind
	// Subject is the member of its params that names what it is about.
	Subject string
	// List is the member of its result that holds its list, and Key the member that names an item of that.
	List, Key string
	// Returns is the member of its result that holds further things of its kind: one, or an array.
	Returns string
	// Nullable are the members of its params in which null has a meaning.
	Nullable []string
	Traits   Trait
}

// Is reports whether the method has any of the traits.
func (m *Method) Is(traits Trait) bool { return m.Traits&traits != 0 }

const (
	call    = Asks | Content | NameHeader
	onEvent = Content | NameHeader | ArgumentHeaders
)

var (
	callTool = &Method{About: Tool, Subject: "name", Traits: call | ArgumentHeaders | Audited}
	// unknown might do anything.
	unknown = &Method{Traits: Asks | Content}
	own     = &Method{Traits: Hidden}
)

// methods is the one table of methods. Routing, rules, limits, hooks, audit and the transports all read it.
var methods = map[string]*Method{
	Discover:    {Traits: Cacheable | Open},
	CompleteArg: {Traits: Content},
	Listen:      {Traits: LongLived | Subscription},

	ListTools: {About: Tool, List: "tools", Key: "name", Traits: Cacheable},
	CallTool:  callTool,
	GetTool:   {About: Tool, Subject: "name"},

	ListPrompts: {About: Prompt, List: "prompts", Key: "name", Traits: Cacheable},
	GetPrompt:   {About: Prompt, Subject: "name", Traits: call | AuditedFailures},

	ListResources: {About: Resource, List: "resources", Key: "uri", Traits: Cacheable},
	ListTemplates: {About: Resource, List: "resourceTemplates", Key: "uriTemplate", Traits: Cacheable},
	ReadResource:  {About: Resource, Subject: "uri", Returns: "contents", Traits: call | Cacheable | AuditedFailures},

	ListSkills:    {About: Skill, List: "skills", Key: "uri", Traits: Cacheable},
	GetSkill:      {About: Skill, Subject: "uri", Returns: "skill", Traits: Content | Cacheable | AuditedFailures},
	ReadDirectory: {About: Skill, Subject: "uri", Returns: "resources", Traits: Content | Cacheable | AuditedFailures},

	ListEvents:        {About: Event, List: "events", Key: "name"},
	GetEvent:          {About: Event, Subject: "name"},
	PollEvents:        {About: Event, Subject: "name", Returns: "events", Nullable: []string{"cursor"}, Traits: onEvent | AuditedFailures},
	StreamEvents:      {About: Event, Subject: "name", Nullable: []string{"cursor"}, Traits: onEvent | LongLived | Subscription | Audited},
	SubscribeEvents:   {About: Event, Subject: "name", Nullable: []string{"cursor", "ttlMs"}, Traits: onEvent | Audited},
	UnsubscribeEvents: {About: Event, Subject: "name", Traits: onEvent | Audited},

	GetTask:    {About: Task, Subject: "taskId", Traits: NameHeader | Open},
	UpdateTask: {About: Task, Subject: "taskId", Traits: NameHeader | Open},
	CancelTask: {About: Task, Subject: "taskId", Traits: NameHeader | Open},
	WatchTask:  {About: Task, Subject: "taskId", Traits: LongLived | Open},

	ListServers:    {Traits: Open},
	WatchTools:     {Traits: LongLived},
	FollowTools:    {Traits: LongLived | Open | Hidden},
	CreateSession:  {Traits: Open},
	TouchSession:   {Traits: Open},
	CloseSession:   {Traits: Open},
	WatchSession:   {Traits: LongLived | Open},
	ListActivity:   {},
	CancelActivity: {},
}

// Of returns a method's row in the table, which is never changed. Any method has one.
func Of(method string) *Method {
	if method == CallTool { // which spares the commonest request a hash at each layer
		return callTool
	}
	if m := methods[method]; m != nil {
		return m
	}
	if IsOwn(method) {
		return own
	}
	return unknown
}

// CallersMethods returns the methods in the table that a caller may send.
func CallersMethods() (names []string) {
	for name, m := range methods {
		if !m.Is(Hidden) {
			names = append(names, name)
		}
	}
	return names
}

// IsKnown reports whether the bridge knows what method does.
func IsKnown(method string) bool { return Of(method) != unknown }

// IsLongLived reports whether method lasts until its caller ends it.
func IsLongLived(method string) bool { return Of(method).Is(LongLived) }

// CanAsk reports whether a server may ask questions while it serves method.
func CanAsk(method string) bool { return Of(method).Is(Asks) }

// NameMember returns the member of method's params that names its subject, or "".
func NameMember(method string) string { return Of(method).Subject }

// ListMember returns the member of method's result that holds its list, or "".
func ListMember(method string) string { return Of(method).List }
