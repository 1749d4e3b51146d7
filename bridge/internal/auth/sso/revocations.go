package sso

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/login"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/store"
)

// A revocation cannot reach the sign-ins of an earlier config: they are stored under another address,
// or another name for the same person. So it leaves a note, which holds if that config comes back.

const (
	revocationsVersion = 1
	// anyone is the principal whose record notes every revocation.
	anyone = ""
)

// revocations has the last revocation of one principal under each config.
type revocations struct {
	Version int          `json:"version"`
	Last    []revocation `json:"last"`
}

type revocation struct {
	URL    string    `json:"url"`
	Origin origin    `json:"origin"`
	At     time.Time `json:"at"`
}

func revocationsKey(principal string) string { return fmt.Sprintf("revoked %q", principal) }

func (s *Server) readRevocations(ctx context.Context, principal string) (revocations, store.Record, error) {
	all := revocations{Version: revocationsVersion}
	stored, err := login.ReadRecord(ctx, s.Store, revocationsKey(principal), &all)
	if err == nil && all.Version != revocationsVersion {
		err = login.ErrLaterRelease
	}
	return all, stored, err
}

func (s *Server) noteRevocation(ctx context.Context, principal string, r revocation) error {
	for {
		all, stored, err := s.readRevocations(ctx, principal)
		if err != nil {
			return err
		}
		all.Last = slices.DeleteFunc(all.Last, func(old revocation) bool {
			return old.URL == r.URL && old.Origin == r.Origin || r.At.Sub(old.At) > login.RecordLifetime
		})
		all.Last = append(all.Last, r)
		_, err = s.Store.Swap(ctx, revocationsKey(principal), stored, encode(all), login.RecordLifetime)
		if !errors.Is(err, store.ErrChanged) {
			return err
		}
	}
}

// dropRevoked removes the sign-ins that began before a revocation, under another config, that may have meant them.
func (i *issuer) dropRevoked(ctx context.Context, p *person) error {
	for _, principal := range []string{p.Principal, anyone} {
		all, _, err := i.readRevocations(ctx, principal)
		if err != nil {
			return err
		}
		for _, r := range all.Last {
			sameConfig := r.URL == i.url && r.Origin == i.origin
			if !sameConfig && (principal != anyone || i.wasRenamedBy(r)) {
				p.SignIns = slices.DeleteFunc(p.SignIns, func(s *signIn) bool { return !s.Began.After(r.At) })
			}
		}
	}
	return nil
}

// wasRenamedBy reports whether a revocation was made by this bridge, while it may have had other names for people.
// Other bridges may share its store.
func (i *issuer) wasRenamedBy(r revocation) bool {
	sameClient := r.Origin.Issuer == i.origin.Issuer && r.Origin.ClientID == i.origin.ClientID
	return r.Origin != i.origin && (r.URL == i.url || sameClient)
}
