// A game server: it takes each new lobby, tells the players where to connect, pretends that one
// of them leaves, and asks for a replacement.
//
//	go run . -brokers 127.0.0.1:9092
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/twmb/franz-go/pkg/kgo"
)

// seating holds the fields of a lobby or a backfill that this server uses.
type seating struct {
	LobbyID string  `avro:"lobby_id"`
	Pool    string  `avro:"pool"`
	Queue   string  `avro:"queue"`
	Region  *string `avro:"region"`
	Teams   []struct {
		Players []string `avro:"players"`
	} `avro:"teams"`
	Details []struct {
		// Each value is a union, which the library gives as {"its type": value}.
		Properties map[string]map[string]any `avro:"properties"`
	} `avro:"details"`
}

type object = map[string]any

type server struct {
	kafka   *kgo.Client
	schemas *schemas
	prefix  string
}

func main() {
	brokers := flag.String("brokers", "127.0.0.1:9092", "Kafka's address")
	prefix := flag.String("prefix", "evenmatch.", "the prefix of evenmatch's topics")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx, *brokers, *prefix); err != nil && ctx.Err() == nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, brokers, prefix string) error {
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

	s := server{kafka, known, prefix}
	for {
		fetches := kafka.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		for record := range fetches.RecordsAll() {
			if err := s.handle(ctx, record); err != nil {
				return err
			}
		}
	}
}

func (s server) handle(ctx context.Context, record *kgo.Record) error {
	var game seating
	if err := s.schemas.decode(ctx, record.Value, &game); err != nil {
		return err
	}
	assignment := object{
		"type": "assignment", "lobby_id": game.LobbyID, "pool": game.Pool,
		"connection": "127.0.0.1:7777",
	}
	if err := s.send(ctx, game.Pool, assignment); err != nil {
		return err
	}
	if record.Topic == s.prefix+"backfills" {
		fmt.Printf("lobby %s is filled: %q\n", game.LobbyID, game.Teams)
		return nil
	}
	fmt.Printf("lobby %s starts: %q\n", game.LobbyID, game.Teams)
	leaver := game.Teams[0].Players[0]
	fmt.Printf("lobby %s lost %q\n", game.LobbyID, leaver)
	return s.send(ctx, game.Pool, backfillRequest(game, leaver))
}

func backfillRequest(game seating, leaver string) object {
	var players []string
	teams := make([][]string, len(game.Teams))
	for i, team := range game.Teams {
		teams[i] = []string{}
		for _, player := range team.Players {
			if player != leaver {
				teams[i] = append(teams[i], player)
				players = append(players, player)
			}
		}
	}
	properties := object{}
	for name, union := range game.Details[0].Properties {
		for _, value := range union {
			properties[name] = value
		}
	}
	size := len(players) + 1
	return object{
		// The id follows from the event, so a request that is sent twice counts once.
		"ticket_id": game.LobbyID + "-without-" + leaver,
		"players":   players,
		"pool":      game.Pool,
		"queue":     game.Queue,
		"ranges":    []object{{"at_sec": 0, "min": size, "max": size}},
		// Waiting players' queries are asked of these, which stand for the lobby.
		"properties": properties,
		"backfill":   object{"lobby_id": game.LobbyID, "teams": teams, "region": game.Region},
	}
}

// send writes JSON, which evenmatch reads as readily as Avro.
func (s server) send(ctx context.Context, pool string, fields object) error {
	value, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	record := &kgo.Record{Topic: s.prefix + "tickets", Key: []byte(pool), Value: value}
	return s.kafka.ProduceSync(ctx, record).FirstErr()
}
