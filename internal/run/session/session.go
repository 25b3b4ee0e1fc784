// Package session owns one run: its policy and scrubber, its log, the folders that
// it replays and records, its proxy, and its verdict. The record, replay and run
// commands and the Go library all [Open] a session, send their requests through its
// transports, and [Session.Close] it.
package session

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/net/http/httpguts"

	"github.com/retake/retake/internal/leaf/environ"
	"github.com/retake/retake/internal/run/config"
	"github.com/retake/retake/internal/run/mcphttp"
	"github.com/retake/retake/internal/run/player"
	"github.com/retake/retake/internal/run/proxy"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/scrub"
	"github.com/retake/retake/internal/storage/store"
)

// Options configure a [Session].
type Options struct {
	// Settings are the project's. Nil means the defaults.
	Settings *config.Config
	// Env is the run's environment, whose credentials become secrets.
	Env environ.Env
	// Policy, if set, is used in place of the one that Settings and Env would give.
	Policy *match.Policy

	// Replay and Record name the folders to replay and to record into. Either may be
	// empty. A run that has both copies what it replays into the recording.
	Replay, Record string
	// Subfolder is where the cassettes lie in those folders.
	Subfolder string

	// Upstream makes the live calls. Nil means the network, with each HOST=IP:PORT of
	// Resolve applied.
	Upstream http.RoundTripper
	Resolve  []string
	// Routes holds VAR=URL pairs; see [proxy.Route].
	Routes []string
	// Pass, Block and Stub add URL patterns to the settings. Such requests stay out of the
	// recordings: a passed one goes live, a blocked one is refused, and a stubbed one gets an
	// empty success.
	Pass, Block, Stub []string
	// Capture adds to the settings' local HOST:PORT addresses that the guard records.
	Capture []string
	// NoGuard lets the connections that skip the proxy go where they will.
	NoGuard bool
	// Command is the command line that is being recorded, if there is one.
	Command []string

	// Fork is nil unless the run forks the take in Replay. Its transports need a [Repeat].
	Fork *Fork

	Player player.Options
	// Faults replace the replies to requests, by their number from 1.
	Faults map[int]Fault
	// OnMiss is told of each miss as it happens, with its number from 1.
	OnMiss func(n int, miss *player.Miss)
	// Log gets warnings, and each decision at the debug level, without secrets.
	Log zerolog.Logger
}

// A Session is safe for concurrent use.
type Session struct {
	opts     Options
	policy   *match.Policy
	manifest store.Manifest // of the replayed folder, or else of the recorded one
	hosts    hosts
	run      exchange.Run
	zone     *time.Location

	from    *store.Folder  // nil unless the run replays
	player  *player.Player // likewise
	fork    *fork          // nil unless it forks what it replays
	take    *store.Take    // nil unless the run records
	inPlace bool           // it records into the folder that it replays

	network   *network
	isNoProxy func(host string) bool
	// modelBases holds the base URLs, as HOST:PORT/PATH, that the run's settings give for a provider.
	modelBases func() []string
	// These remember the answers of isRecordedHost and resolvesLocally, which are slow.
	recordedHosts, localHosts hostAnswers

	warnUnguarded sync.Once
	watched       atomic.Bool // a guard sees the program's connections

	mu        sync.Mutex
	tally     Tally
	authority *proxy.Authority // made when a program first needs it
	arrived   time.Time        // when the latest recorded request came
	inFlight  map[*liveCall]bool
	closed    bool
	causes    map[string]bool // of the misses that have been explained

	pins    pins
	renames renames
	issuers issuers
	twoWays twoWays
	mcp     mcphttp.Sessions
}

// Open checks the options and opens the folders. It writes nothing to them.
func Open(opts Options) (s *Session, err error) {
	opts.Settings = cmp.Or(opts.Settings, &config.Config{})
	s = &Session{
		opts: opts, policy: opts.Policy, run: runFacts(opts), zone: zoneOf(opts.Env.Get("TZ")),
		isNoProxy: noProxyTest(opts.Env), inFlight: map[*liveCall]bool{}, causes: map[string]bool{},
	}
	s.modelBases = sync.OnceValue(s.findModelBases)
	if s.hosts, err = newHosts(opts); err != nil {
		return nil, err
	}
	if s.policy == nil {
		if s.policy, err = opts.Settings.Policy(opts.Env.List()); err != nil {
			return nil, err
		}
	}
	if _, err := proxy.Routes(opts.Routes, nil, nil, store.Manifest{}, false); err != nil {
		return nil, err
	}
	if s.network, err = newNetwork(opts.Env, opts.Resolve); err != nil {
		return nil, err
	}
	if opts.Upstream == nil {
		s.opts.Upstream = s.network
	}
	if err := s.openReplay(); err != nil {
		return nil, err
	}
	return s, s.openRecord()
}

func (s *Session) openFolder(dir string) (*store.Folder, error) {
	folder, err := store.OpenFolder(dir, s.policy)
	return folder.Sub(s.opts.Subfolder), err
}

func (s *Session) openReplay() (err error) {
	if s.opts.Replay == "" {
		return nil
	}
	if s.from, err = s.openFolder(s.opts.Replay); err != nil {
		return err
	}
	records := s.opts.Record != ""
	s.manifest, err = s.from.Manifest()
	if err != nil && !records { // recording writes a damaged one afresh
		return err
	}
	s.opts.Player.TopUp = records
	// A Go program may have given its policy to a recorder too, which does save what is scrubbed.
	mayBeShared := s.opts.Policy != nil && s.opts.Command == nil
	if !records && !mayBeShared {
		s.Scrubber().SkipDigests()
	}
	s.player = player.New(s.from, s.opts.Player)
	return s.openFork()
}

func (s *Session) openRecord() error {
	if s.opts.Record == "" {
		return nil
	}
	folder, err := s.openFolder(s.opts.Record)
	if err != nil {
		return err
	}
	if s.manifest.Version == 0 {
		s.manifest, _ = folder.Manifest() // a damaged one is written afresh
	}
	s.take = folder.NewTake()
	s.take.Command = s.commandDigest()
	recorded, _ := os.Stat(s.opts.Record) // a folder that is absent is the same as no other
	replayed, _ := os.Stat(s.opts.Replay)
	s.inPlace = os.SameFile(recorded, replayed)
	if s.inPlace {
		s.take.ReadThrough(s.from)
	}
	s.preparePins()
	s.take.Remember(s.manifest.Routes, s.manifest.Variables...)
	return nil
}

// commandDigest identifies the run's command line. It is "" if there is none.
func (s *Session) commandDigest() string {
	if s.opts.Command == nil {
		return ""
	}
	// An argument such as curl's "X-Api-Key: …" holds a key, on which the digest must not depend.
	for _, word := range s.opts.Command {
		if name, value, _ := strings.Cut(word, ":"); httpguts.ValidHeaderFieldName(name) {
			s.Scrubber().LearnHeader(http.Header{name: {strings.TrimSpace(value)}})
		}
	}
	return scrub.Digest(scrub.Bare(s.Scrubber().Text(strings.Join(s.opts.Command, " "))))[:8]
}

// Policy returns the run's policy.
func (s *Session) Policy() *match.Policy { return s.policy }

// Scrubber returns the run's one scrubber.
func (s *Session) Scrubber() *scrub.Scrubber { return s.policy.Scrubber() }

// Manifest returns what the folders remember of the program that they recorded.
func (s *Session) Manifest() store.Manifest { return s.manifest }

// From returns the cassettes that the run replays, or nil.
func (s *Session) From() *store.Folder { return s.from }

// Take returns what the run records, or nil.
func (s *Session) Take() *store.Take { return s.take }

// Warn logs a warning, without its secrets.
func (s *Session) Warn(format string, args ...any) {
	s.opts.Log.Warn().Msg(s.Scrubber().Text(fmt.Sprintf(format, args...)))
}

// Close ends the run. It saves the replies still in flight as far as they have come.
// If the run succeeded, its replacements are put in place, all together; otherwise
// they are kept aside. The error covers every exchange that could not be saved.
// Closing again does nothing.
func (s *Session) Close(succeeded bool) (store.Summary, error) {
	s.twoWays.end(nil, 2*grace)
	s.mu.Lock()
	s.closed = true
	open, authority := slices.Collect(maps.Keys(s.inFlight)), s.authority
	s.mu.Unlock()

	var leaving sync.WaitGroup
	for _, call := range open {
		leaving.Go(call.leave)
	}
	leaving.Wait()
	s.network.close()
	if authority != nil {
		if err := authority.Close(); err != nil {
			s.Warn("temporary files are left: %v", err)
		}
	}
	if s.take == nil {
		return store.Summary{}, nil
	}
	end := s.take.Close
	if succeeded {
		end = s.take.Publish
	}
	summary, err := end()
	s.opts.Log.Debug().Str("folder", s.opts.Record).Bool("succeeded", succeeded).Int("new", summary.New).
		Int("replaced", summary.Replaced).Int("unchanged", summary.Unchanged).Int("kept_aside", summary.KeptAside).Msg("publish")
	return summary, err
}

// InPlace reports whether the run records into the folder that it replays.
func (s *Session) InPlace() bool { return s.inPlace }

// Player returns what the run replays with, or nil.
func (s *Session) Player() *player.Player { return s.player }

// folder returns the folder that the run replays or else records into, or nil.
func (s *Session) folder() *store.Folder {
	if s.from == nil && s.take != nil {
		return s.take.Folder()
	}
	return s.from
}

// PlayerOptions returns how the run replays.
func (s *Session) PlayerOptions() player.Options { return s.opts.Player }
