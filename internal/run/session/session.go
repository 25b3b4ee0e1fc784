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
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/net/http/httpguts"

	"github.com/retake/retake/internal/leaf/environ"
	"github.com/retake/retake/internal/run/config"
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
	// Pass, Block and Stub add to the settings' URL patterns that stay out of the
	// recordings. They are called live, refused, and given an empty success.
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
	// These hold a func() bool for each host that has been asked about.
	recordedHosts, localHosts sync.Map
	unguarded                 sync.Once // says that the system has no guard

	watched atomic.Bool // a guard sees the program's connections

	mu        sync.Mutex
	tally     Tally
	authority *proxy.Authority // made when a program first needs it
	arrived   time.Time        // of the latest recorded request
	inFlight  map[*liveCall]bool
	closed    bool
	causes    map[string]bool // of the misses so far

	pins pins
	topUp
	twoWay
}

// Open checks the options and opens the folders. It writes nothing to them.
func Open(opts Options) (s *Session, err error) {
	opts.Settings = cmp.Or(opts.Settings, &config.Config{})
	s = &Session{opts: opts, policy: opts.Policy, inFlight: map[*liveCall]bool{}, causes: map[string]bool{}, run: runFacts(opts)}
	s.zone = zoneOf(opts.Env.Get("TZ"))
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
	s.isNoProxy, s.modelBases = noProxyTest(opts.Env), sync.OnceValue(s.findModelBases)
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
	if s.manifest, err = s.from.Manifest(); err != nil && s.opts.Record == "" { // recording writes it afresh
		return err
	}
	s.opts.Player.TopUp = s.opts.Record != ""
	if !s.opts.Player.TopUp {
		// A policy from the caller may serve a recorder too.
		if s.opts.Policy == nil || s.opts.Command != nil {
			s.Scrubber().SkipDigests()
		}
	}
	s.player = player.New(s.from, s.opts.Player)
	return s.openFork()
}

func (s *Session) openRecord() error {
	if s.opts.Record == "" {
		return nil
	}
	folder, err := s.openFolder(s.opts.Record)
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
	return err
}

// commandDigest identifies the run's command line. It is "" if there is none.
func (s *Session) commandDigest() string {
	if s.opts.Command == nil {
		return ""
	}
	// A key in a header's argument, as curl takes one, must be judged as it will be when it is sent.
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
	s.endTalks(nil, 2*grace)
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

// runFacts returns what this run's requests may mention, and the next one's will not.
func runFacts(opts Options) exchange.Run {
	work, _ := os.Getwd() // with none, there is none to mention
	folders := map[string]string{"work": work, "project": opts.Settings.Root(), "temp": os.TempDir()}
	folders["home"] = cmp.Or(opts.Env.Get("HOME"), opts.Env.Get("USERPROFILE"))
	for role, folder := range folders {
		folders[role] = strings.TrimRight(folder, `/\`)
	}
	// A program that asks the system gets its folder with no links in the path.
	if resolved, err := filepath.EvalSymlinks(work); err == nil {
		folders["work"], folders["shell"] = resolved, work
	}
	return exchange.Run{Started: time.Now(), Folders: folders}
}

// Facts returns what the run's requests may mention that differs from run to run.
func (s *Session) Facts() exchange.Run { return s.run }

// InPlace reports whether the run records into the folder that it replays.
func (s *Session) InPlace() bool { return s.inPlace }

// Player returns what the run replays with, or nil.
func (s *Session) Player() *player.Player { return s.player }

// folder returns the one that the run replays or else records, or nil.
func (s *Session) folder() *store.Folder {
	if s.from == nil && s.take != nil {
		return s.take.Folder()
	}
	return s.from
}
