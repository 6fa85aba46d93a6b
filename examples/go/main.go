// A game server: it takes each new lobby, tells the players where to connect, pretends that one
// of them leaves, takes in the replacement, and reports the result when the game's time is up.
//
//	go run . -brokers 127.0.0.1:9092
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// seating holds the fields of a lobby or a backfill that this server uses.
type seating struct {
	LobbyID string  `avro:"lobby_id"`
	Pool    string  `avro:"pool"`
	Ladder  *string `avro:"ladder"`
	Teams   []struct {
		Players []string `avro:"players"`
	} `avro:"teams"`
}

type game struct {
	seating
	leaver string
	endsAt time.Time
}

type object = map[string]any

type server struct {
	kafka      *kgo.Client
	schemas    *schemas
	prefix     string
	gameLength time.Duration
	games      map[string]*game
}

func main() {
	brokers := flag.String("brokers", "127.0.0.1:9092", "Kafka's address")
	prefix := flag.String("prefix", "evenmatch.", "the prefix of evenmatch's topics")
	gameLength := flag.Duration("game", 10*time.Second, "how long a game lasts")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx, *brokers, *prefix, *gameLength); err != nil && ctx.Err() == nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, brokers, prefix string, gameLength time.Duration) error {
	known, err := followSchemas(brokers, prefix+"schemas")
	if err != nil {
		return err
	}
	defer known.kafka.Close()
	kafka, err := kgo.NewClient(
		kgo.SeedBrokers(brokers),
		// Within a group, each lobby goes to one server.
		kgo.ConsumerGroup(prefix+"game-servers"),
		kgo.ConsumeTopics(prefix+"lobbies", prefix+"backfills"),
		// Without this, lobbies from aborted transactions would be read too.
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
	)
	if err != nil {
		return err
	}
	defer kafka.Close()

	s := &server{kafka, known, prefix, gameLength, map[string]*game{}}
	for {
		tick, cancel := context.WithTimeout(ctx, time.Second)
		fetches := kafka.PollFetches(tick)
		cancel()
		if err := fetches.Err(); err != nil && !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
		for record := range fetches.RecordsAll() {
			if err := s.handle(ctx, record); err != nil {
				return err
			}
		}
		for _, running := range s.games {
			if time.Now().After(running.endsAt) {
				if err := s.end(ctx, running); err != nil {
					return err
				}
			}
		}
	}
}

func (s *server) handle(ctx context.Context, record *kgo.Record) error {
	var seated seating
	if err := s.schemas.decode(ctx, record.Value, &seated); err != nil {
		return err
	}
	// `evenmatch rehearse` plays the servers of its own pools.
	if strings.HasPrefix(seated.Pool, "rehearsal:") {
		return nil
	}
	if record.Topic == s.prefix+"lobbies" {
		return s.start(ctx, seated)
	}
	// The matcher has told the joiners where to connect.
	if running, ok := s.games[seated.LobbyID]; ok {
		fmt.Printf("lobby %s is filled: %q\n", seated.LobbyID, seated.Teams)
		running.seating = seated
	}
	return nil
}

func (s *server) start(ctx context.Context, lobby seating) error {
	fmt.Printf("lobby %s starts: %q\n", lobby.LobbyID, lobby.Teams)
	assignment := object{"type": "assignment", "connection": "127.0.0.1:7777"}
	if err := s.tellMatcher(ctx, lobby, assignment); err != nil {
		return err
	}
	started := &game{seating: lobby, endsAt: time.Now().Add(s.gameLength)}
	s.games[lobby.LobbyID] = started
	if len(lobby.Teams[0].Players) == 0 {
		return nil
	}
	started.leaver = lobby.Teams[0].Players[0]
	fmt.Printf("lobby %s lost %q\n", lobby.LobbyID, started.leaver)
	// The matcher knows who is still seated, and finds a player whom they all accept.
	return s.tellMatcher(ctx, lobby, object{
		"type": "leave", "players": []string{started.leaver},
		// The id follows from the event, so a leave that is sent twice counts once.
		"leave_id": lobby.LobbyID + "-" + started.leaver,
	})
}

func (s *server) end(ctx context.Context, over *game) error {
	delete(s.games, over.LobbyID)
	fmt.Printf("lobby %s ends\n", over.LobbyID)
	var teams []object
	left := []string{}
	for _, team := range over.Teams {
		if len(team.Players) > 0 {
			teams = append(teams, object{"players": team.Players, "rank": len(teams) + 1})
		}
		if slices.Contains(team.Players, over.leaver) {
			left = append(left, over.leaver)
		}
	}
	if over.Ladder == nil || len(teams) < 2 {
		return s.tellMatcher(ctx, over.seating, object{"type": "finish"})
	}
	// A result that names its lobby finishes it too.
	return s.send(ctx, "results", *over.Ladder, object{
		"type": "result", "match_id": over.LobbyID, "lobby_id": over.LobbyID,
		"ladder": *over.Ladder, "teams": teams, "left": left,
	})
}

func (s *server) tellMatcher(ctx context.Context, lobby seating, fields object) error {
	fields["lobby_id"], fields["pool"] = lobby.LobbyID, lobby.Pool
	return s.send(ctx, "tickets", lobby.Pool, fields)
}

// send writes JSON, which evenmatch reads as readily as Avro.
func (s *server) send(ctx context.Context, topic, key string, fields object) error {
	value, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	record := &kgo.Record{Topic: s.prefix + topic, Key: []byte(key), Value: value}
	return s.kafka.ProduceSync(ctx, record).FirstErr()
}
