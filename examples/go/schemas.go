package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hamba/avro/v2"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Single-object Avro is this marker, the 8-byte fingerprint of the writer's schema, and the data.
var marker = []byte{0xC3, 0x01}

const headerBytes = 10

// schemas finds writers' schemas in evenmatch's `schemas` topic, whose keys are fingerprints.
// So this server holds no .avsc file, and goes on working when a new release adds a field.
type schemas struct {
	kafka *kgo.Client
	texts map[string][]byte
	known map[string]avro.Schema
}

func followSchemas(brokers, topic string) (*schemas, error) {
	kafka, err := kgo.NewClient(kgo.SeedBrokers(brokers), kgo.ConsumeTopics(topic))
	return &schemas{kafka, map[string][]byte{}, map[string]avro.Schema{}}, err
}

func (s *schemas) decode(ctx context.Context, value []byte, into any) error {
	if len(value) < headerBytes || !bytes.HasPrefix(value, marker) {
		return errors.New("the record is not single-object Avro")
	}
	schema, err := s.find(ctx, string(value[len(marker):headerBytes]))
	if err != nil {
		return err
	}
	return avro.Unmarshal(schema, value[headerBytes:], into)
}

func (s *schemas) find(ctx context.Context, fingerprint string) (avro.Schema, error) {
	if schema, ok := s.known[fingerprint]; ok {
		return schema, nil
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	for s.texts[fingerprint] == nil {
		fetches := s.kafka.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return nil, fmt.Errorf("looking for schema %x: %w", fingerprint, err)
		}
		for record := range fetches.RecordsAll() {
			s.texts[string(record.Key)] = record.Value
		}
	}
	schema, err := avro.ParseBytes(s.texts[fingerprint])
	if err == nil {
		s.known[fingerprint] = schema
	}
	return schema, err
}
