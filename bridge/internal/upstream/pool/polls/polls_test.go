package polls

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// budget is guarded by the table's lock.
type budget struct{ used, limit int }

func (r *budget) Crowded(string) bool { return r.used > r.limit/2 }

func (r *budget) Queue(_ string, n int) bool {
	if r.used+n > r.limit {
		return false
	}
	r.used += n
	return true
}

// lab is a table before a server whose events are numbers. Each poll takes up to ten of them.
type lab struct {
	*Table
	budget budget
	conn   context.Context
	from   Source
	// padding follows each event.
	padding string

	serving            sync.Mutex
	last, taken, polls int
	latency            time.Duration
	failure            error
}

func inLab(t *testing.T, test func(*testing.T, *lab)) {
	synctest.Test(t, func(t *testing.T) {
		l := &lab{budget: budget{limit: 1 << 20}, conn: t.Context()}
		l.Table = New(&l.budget)
		test(t, l)
		l.Close()
		equal(t, fmt.Sprint(len(l.positions), len(l.room.queues), l.budget.used, l.pollers.Used()), "0 0 0 0")
	})
}

func (l *lab) send() (core.Result, context.Context, error) {
	l.serving.Lock()
	var events []rawjson.Value
	for ; l.taken < l.last && len(events) < 10; l.taken++ {
		events = append(events, rawjson.Value(fmt.Sprint(l.taken+1)+l.padding))
	}
	l.polls++
	body := rawjson.Object{rawjson.M("events", rawjson.Array(events...)), rawjson.M("cursor", rawjson.Null)}
	delay := l.latency * time.Duration(1+l.polls%3)
	l.serving.Unlock()
	time.Sleep(delay) // of the bubble's clock
	if l.failure != nil {
		return core.Result{}, nil, l.failure
	}
	return core.Result{Body: body}, l.conn, nil
}

func request(principal, params string) *core.Request {
	return &core.Request{Caller: &core.Caller{Principal: principal}, Method: mcp.PollEvents, Params: rawjson.Value(params).Object()}
}

// ask returns a poll's gap, events or error as words.
func (l *lab) ask(req *core.Request) string {
	result, err := l.Poll(context.Background(), l.from, req, l.send)
	if err != nil {
		return "error"
	}
	var words []string
	if result.Body.Get("truncated").IsTrue() {
		words = append(words, "gap")
	}
	for event := range result.Body.Get("events").Elements() {
		words = append(words, string(event))
	}
	return strings.Join(words, " ")
}

// poll polls once for each letter, as the principal of that name.
func (l *lab) poll(principals string) string {
	var replies []string
	for _, name := range principals {
		replies = append(replies, l.ask(request(string(name), `{"name":"n"}`)))
	}
	return strings.Join(replies, ",")
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOnlyReadersOfTheSameEventsShareThem(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		same, other := request("b", `{"name":"n","arguments":{"y":2,"x":1},"maxEvents":2}`), request("c", `{"name":"n","arguments":{"x":2}}`)
		l.ask(same)
		l.ask(other)
		l.last = 3
		equal(t, l.ask(request("a", `{"name":"n","arguments":{"x":1,"y":2}}`)), "1 2 3")
		equal(t, [3]string{l.ask(same), l.ask(same), l.ask(other)}, [3]string{"1 2", "3", ""})
	})
}

func TestEachLossIsAGapInItsPlace(t *testing.T) {
	for name, lose := range map[string]func(*lab){
		"a reply is lost": func(l *lab) {
			l.failure = core.Errorf(core.Cancelled, "the caller left").Ran()
			l.poll("a")
			l.failure = nil
		},
		"there is no room": func(l *lab) {
			l.budget.limit = l.budget.used
			l.poll("aa")
			l.budget.limit = 1 << 20
		},
		"another session of the account polls": func(l *lab) {
			l.from.Session = "other"
			l.poll("c")
			l.from.Session = nil
		},
		"the server restarts": func(l *lab) {
			old, end := context.WithCancel(context.Background())
			l.conn, l.taken = old, l.last
			l.poll("a")
			end()
			l.conn = context.Background()
		},
	} {
		t.Run(name, func(t *testing.T) {
			inLab(t, func(t *testing.T, l *lab) {
				l.poll("ab")
				l.last = 1
				l.poll("a")
				l.last = 2
				lose(l)
				l.last = 3
				l.poll("a")
				equal(t, l.poll("bbb"), "1,gap 3,")
			})
		})
	}
}

func TestAPollWithACursorThatTheServerIgnoresTakesNothingFromOthers(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		l.poll("a")
		l.last = 2
		equal(t, l.ask(request("b", `{"name":"n","cursor":"old"}`)), "1 2")
		equal(t, l.poll("a"), "1 2")
	})
}

func TestASessionThatTakesNothingIsNoGapForAnother(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		l.poll("a")
		l.from.Session = "other"
		l.poll("b")
		l.from.Session, l.last = nil, 1
		equal(t, l.poll("aa"), "1,")
	})
}

func TestReadersThatLeftMakeRoomForThoseThatRead(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		l.budget.limit, l.padding = 4*core.MaxQueuedBytes, strings.Repeat("0", 1<<19)
		var readers []*core.Request
		for range 10 {
			req := request("a", `{"name":"n"}`)
			req.Session = &core.Session{Life: t.Context()}
			readers = append(readers, req)
			l.ask(req)
		}
		for l.last = 1; l.last <= 30; l.last++ {
			event := l.ask(readers[0])
			equal(t, l.budget.Crowded("a"), false)
			equal(t, l.ask(readers[1]) == event && !strings.HasPrefix(event, "gap"), true)
		}
		gaps := 0
		for _, req := range readers[2:] {
			gaps += strings.Count(l.ask(req), "gap")
		}
		equal(t, gaps > 0, true)
	})
}

func TestAReaderWhoseOwnReplyIsLostGetsAGap(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		l.poll("a")
		l.last, l.failure = 1, core.Errorf(core.DeadlineExceeded, "too slow").Ran()
		equal(t, l.poll("a"), "error")
		l.last, l.failure = 2, nil
		equal(t, l.poll("aa"), "gap 2,")
	})
}

func TestOneReadersMistakeIsNoGapForAnother(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		l.poll("ab")
		l.failure = core.FromServer(rawjson.Value(`{"code":-32602,"message":"no"}`), "")
		equal(t, l.poll("a"), "error")
		l.failure = nil
		equal(t, l.poll("b"), "")
	})
}

func TestConcurrentReadersGetEveryEventInOrderFromFewPolls(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		const readers = "abcdefghijklmnopqrst"
		l.poll(readers)
		l.last, l.polls, l.latency = 200, 0, time.Millisecond
		var all sync.WaitGroup
		for _, name := range readers {
			all.Go(func() {
				for n := 1; n <= l.last; {
					for event := range strings.FieldsSeq(l.poll(string(name))) {
						equal(t, event, fmt.Sprint(n))
						n++
					}
				}
			})
		}
		all.Wait()
		equal(t, l.polls, 20)
	})
}

func TestReadersAreForgotten(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		life, end := context.WithCancel(t.Context())
		stream := request("a", `{"name":"n"}`)
		stream.PollFor = life
		l.ask(stream)
		l.poll("ab")
		l.last = 1
		time.Sleep(pollerLifetime - time.Second)
		equal(t, l.poll("a"), "1")
		time.Sleep(2 * time.Second)
		equal(t, l.poll("b"), "")
		time.Sleep(time.Hour)
		equal(t, l.ask(stream), "1")
		inSession := request("a", `{"name":"n"}`)
		inSession.Session = &core.Session{Life: life}
		l.ask(inSession)
		end()
		synctest.Wait()
		equal(t, len(l.positions), 0)
	})
}

func TestOnePrincipalCannotTakeAllPlaces(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		var last string
		for i := range maxPollers {
			last = l.ask(request("greedy", fmt.Sprintf(`{"name":"n%d"}`, i)))
		}
		equal(t, last, "gap")
		equal(t, l.poll("aa"), ",")
	})
}
