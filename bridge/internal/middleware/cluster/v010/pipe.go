package v010

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"

	"google.golang.org/protobuf/types/known/wrapperspb"
)

const (
	maxChunk = 256 << 10
	// chunkOverhead is more than what the cipher and protobuf add to a chunk.
	chunkOverhead = 64
	// A message may exceed limits.maxMessageBytes, since JSON spells a byte in up to six and
	// the caller's headers come on top.
	growth   = 6
	headroom = 8 << 20

	toOwner     = "mcp-grpc to owner"
	toForwarder = "mcp-grpc to forwarder"
)

var errTampered = errors.New("a message was changed on the way, or the other end lacks the cluster key")

// stream is either end of a gRPC stream.
type stream interface {
	SendMsg(any) error
	RecvMsg(any) error
}

// pipe carries messages of any size over a stream, in chunks that fit the gRPC server's limit.
// Each chunk is encrypted, and opens only in its place. One goroutine may receive, and any send.
type pipe struct {
	stream   stream
	chunk    int
	maxBytes int64
	in       direction

	sending sync.Mutex
	out     direction
}

// direction has a key of its own, so a count makes a nonce.
type direction struct {
	cipher.AEAD
	count uint64
}

func newPipe(s stream, secret, challenge []byte, out, in string, maxMessageBytes int) *pipe {
	derive := func(label string) direction {
		// None of these can fail with a 32-byte key.
		key, _ := hkdf.Key(sha256.New, secret, challenge, label, 32)
		block, _ := aes.NewCipher(key)
		aead, _ := cipher.NewGCM(block)
		return direction{AEAD: aead}
	}
	return &pipe{
		stream: s, in: derive(in), out: derive(out),
		chunk: min(maxChunk, maxMessageBytes-chunkOverhead), maxBytes: growth*int64(maxMessageBytes) + headroom,
	}
}

func (d *direction) nonce() []byte {
	d.count++
	return binary.BigEndian.AppendUint64(make([]byte, 4, 12), d.count)
}

// A chunk's first byte, which is authenticated but not hidden, says whether more follow.
const (
	lastChunk byte = iota
	moreChunks
)

func (p *pipe) send(m message) error {
	data := encode(m)
	p.sending.Lock()
	defer p.sending.Unlock()
	for {
		size, mark := len(data), lastChunk
		if size > p.chunk {
			size, mark = p.chunk, moreChunks
		}
		chunk := append(make([]byte, 0, 1+size+p.out.Overhead()), mark)
		chunk = p.out.Seal(chunk, p.out.nonce(), data[:size], []byte{mark})
		if err := p.stream.SendMsg(wrapperspb.Bytes(chunk)); err != nil || mark == lastChunk {
			return err
		}
		data = data[size:]
	}
}

func (p *pipe) receive(m message) error {
	var data []byte
	for {
		var chunk wrapperspb.BytesValue
		err := p.stream.RecvMsg(&chunk)
		if err != nil {
			return err
		}
		if len(chunk.Value) == 0 {
			return errTampered
		}
		if data, err = p.in.Open(data, p.in.nonce(), chunk.Value[1:], chunk.Value[:1]); err != nil {
			return errTampered
		}
		if int64(len(data)) > p.maxBytes {
			return fmt.Errorf("a message is past %d bytes: give every replica the same limits.maxMessageBytes", p.maxBytes)
		}
		if chunk.Value[0] == lastChunk {
			return decode(data, m)
		}
		data = slices.Grow(data, len(chunk.Value)) // the cipher would grow it by just one chunk each time
	}
}
