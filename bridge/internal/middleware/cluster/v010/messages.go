package v010

// The messages of v0.1.0. Their fields methods give the order on the wire.

// greeting shows that the owner could open the ticket.
type greeting struct{}

func (*greeting) fields(*codec) {}

type request struct {
	caller                                                                       *caller
	server, method, logLevel, state                                              string
	merged, oneWay, aside, typed, progress, lenient, continued, abandon, listens bool
	params, meta, answers                                                        object
	clientInfo, roots                                                            []byte
	can                                                                          capabilities
}

type capabilities struct {
	json                                                       []byte
	key                                                        string
	form, url, sampling, samplingTools, roots, tasks, extended bool
}

func (r *request) fields(c *codec) {
	optional(c, &r.caller, codeCaller)
	for _, v := range []*string{&r.server, &r.method, &r.logLevel, &r.state} {
		text(c, v)
	}
	for _, v := range []*bool{&r.merged, &r.oneWay, &r.aside, &r.typed, &r.progress, &r.lenient, &r.continued, &r.abandon, &r.listens} {
		flag(c, v)
	}
	for _, v := range []*object{&r.params, &r.meta, &r.answers} {
		codeObject(c, v)
	}
	blob(c, &r.clientInfo)
	blob(c, &r.roots)
	can := &r.can
	blob(c, &can.json)
	text(c, &can.key)
	for _, v := range []*bool{&can.form, &can.url, &can.sampling, &can.samplingTools, &can.roots, &can.tasks, &can.extended} {
		flag(c, v)
	}
}

// reply is a notification or, if it has none, the outcome.
type reply struct {
	note *notification
	body object
	list *itemList
	held bool
	err  *failure
	// server and name replace those of the forwarder's request.
	server, name string
}

type itemList struct {
	items    []item
	missing  []missing
	revision string
}

func (r *reply) fields(c *codec) {
	optional(c, &r.note, codeNotification)
	codeObject(c, &r.body)
	optional(c, &r.list, func(c *codec, l *itemList) {
		list(c, &l.items, codeItem)
		list(c, &l.missing, codeMissing)
		text(c, &l.revision)
	})
	flag(c, &r.held)
	optional(c, &r.err, codeFailure)
	text(c, &r.server)
	text(c, &r.name)
}

type header map[string][]string

// httpRequest is a tunnelled request.
type httpRequest struct {
	caller      *caller
	method, uri string
	header      header
	body        []byte
}

func (r *httpRequest) fields(c *codec) {
	optional(c, &r.caller, codeCaller)
	text(c, &r.method)
	text(c, &r.uri)
	table(c, &r.header, texts)
	blob(c, &r.body)
}

// httpPart is a piece of a tunnelled response. The first has the status and the header.
type httpPart struct {
	status      int
	header      header
	body        []byte
	flush, last bool
}

func (p *httpPart) fields(c *codec) {
	number(c, &p.status)
	table(c, &p.header, texts)
	blob(c, &p.body)
	flag(c, &p.flush)
	flag(c, &p.last)
}

func texts(c *codec, v *[]string) { list(c, v, text) }

type object []member

type member struct {
	name  string
	value []byte
}

func codeObject(c *codec, o *object) {
	list(c, o, func(c *codec, m *member) {
		text(c, &m.name)
		blob(c, &m.value)
	})
}

type caller struct {
	principal, sessionID, front string
	header                      header
	claims                      []byte
}

func codeCaller(c *codec, who *caller) {
	text(c, &who.principal)
	text(c, &who.sessionID)
	text(c, &who.front)
	table(c, &who.header, texts)
	blob(c, &who.claims)
}

type notification struct {
	server, method string
	params         object
	change         *change
}

type change struct {
	snapshot                bool
	added, changed, removed []item
	more                    bool
	revision                string
	missing                 []missing
}

func codeNotification(c *codec, n *notification) {
	text(c, &n.server)
	text(c, &n.method)
	codeObject(c, &n.params)
	optional(c, &n.change, func(c *codec, ch *change) {
		flag(c, &ch.snapshot)
		list(c, &ch.added, codeItem)
		list(c, &ch.changed, codeItem)
		list(c, &ch.removed, codeItem)
		flag(c, &ch.more)
		text(c, &ch.revision)
		list(c, &ch.missing, codeMissing)
	})
}

type item struct {
	server, name string
	json         []byte
	hash0, hash1 uint64
}

func codeItem(c *codec, i *item) {
	text(c, &i.server)
	text(c, &i.name)
	blob(c, &i.json)
	number(c, &i.hash0)
	number(c, &i.hash1)
}

type missing struct {
	server string
	err    *failure
}

func codeMissing(c *codec, m *missing) {
	text(c, &m.server)
	optional(c, &m.err, codeFailure)
}

type failure struct {
	reason, message, server string
	mayHaveRun              bool
	rpc                     *rpcError
	violations              []violation
	suggestions             []string
	retryAfter              int64
}

type rpcError struct {
	code     int64
	message  string
	data     []byte
	revision string
}

type violation struct{ field, description string }

func codeFailure(c *codec, e *failure) {
	text(c, &e.reason)
	text(c, &e.message)
	text(c, &e.server)
	flag(c, &e.mayHaveRun)
	optional(c, &e.rpc, func(c *codec, rpc *rpcError) {
		number(c, &rpc.code)
		text(c, &rpc.message)
		blob(c, &rpc.data)
		text(c, &rpc.revision)
	})
	list(c, &e.violations, func(c *codec, v *violation) {
		text(c, &v.field)
		text(c, &v.description)
	})
	texts(c, &e.suggestions)
	number(c, &e.retryAfter)
}
