asyncapi: 3.0.0
info:
  title: evenmatch
  version: 0.3.0
  license:
    name: Apache-2.0
  description: |
    Game matchmaking and skill rating on Apache Kafka. Operations are evenmatch's: it receives
    what you send. Values are Avro in the single-object encoding, Avro framed for a Schema Registry,
    or JSON of the same shape with a `type` field. Read outputs with
    `isolation.level=read_committed`. The prefix `evenmatch.` and the partition counts are
    defaults. See docs/topics.md.
defaultContentType: application/avro

servers:
  local:
    host: 127.0.0.1:9092
    protocol: kafka
    description: What `evenmatch broker` starts.

channels:
  tickets:
    address: evenmatch.tickets
    description: Requests to the matcher.
    messages:
      ticket: {$ref: "#/components/messages/ticket"}
      cancel: {$ref: "#/components/messages/cancel"}
      ready: {$ref: "#/components/messages/ready"}
      assignment: {$ref: "#/components/messages/assignment"}
      abort: {$ref: "#/components/messages/abort"}
      leave: {$ref: "#/components/messages/leave"}
      finish: {$ref: "#/components/messages/finish"}
    bindings:
      kafka: {partitions: 12, topicConfiguration: {cleanup.policy: [delete]}}
  results:
    address: evenmatch.results
    description: Input to the ratings service. Matchers read it too, to finish the lobbies that results name.
    messages:
      result: {$ref: "#/components/messages/result"}
      import: {$ref: "#/components/messages/import"}
      season: {$ref: "#/components/messages/season"}
      refund: {$ref: "#/components/messages/refund"}
    bindings:
      kafka: {partitions: 12, topicConfiguration: {cleanup.policy: [delete]}}
  telemetry:
    address: evenmatch.telemetry
    description: Input to the form service.
    messages:
      sample: {$ref: "#/components/messages/sample"}
      samples: {$ref: "#/components/messages/samples"}
    bindings:
      kafka: {partitions: 12, topicConfiguration: {cleanup.policy: [delete]}}
  lobbies:
    address: evenmatch.lobbies
    description: New lobbies.
    messages:
      lobby: {$ref: "#/components/messages/lobby"}
    bindings:
      kafka: {partitions: 12, topicConfiguration: {cleanup.policy: [delete]}}
  backfills:
    address: evenmatch.backfills
    description: Players who join running lobbies.
    messages:
      backfill: {$ref: "#/components/messages/backfill"}
    bindings:
      kafka: {partitions: 12, topicConfiguration: {cleanup.policy: [delete]}}
  statuses:
    address: evenmatch.statuses
    description: News of tickets.
    messages:
      status: {$ref: "#/components/messages/status"}
    bindings:
      kafka: {partitions: 12, topicConfiguration: {cleanup.policy: [delete]}}
  outcomes:
    address: evenmatch.outcomes
    description: What became of each command.
    messages:
      outcome: {$ref: "#/components/messages/outcome"}
    bindings:
      kafka: {partitions: 12, topicConfiguration: {cleanup.policy: [delete]}}
  ratings:
    address: evenmatch.ratings
    description: Each player's latest rating on each ladder, with their visible rank where it has one.
    messages:
      rating: {$ref: "#/components/messages/rating"}
    bindings:
      kafka: {partitions: 12, topicConfiguration: {cleanup.policy: [compact]}}
  form:
    address: evenmatch.form
    description: Each player's latest form.
    messages:
      form: {$ref: "#/components/messages/form"}
    bindings:
      kafka: {partitions: 12, topicConfiguration: {cleanup.policy: [compact]}}
  schemas:
    address: evenmatch.schemas
    description: Every writer schema.
    messages:
      schema: {$ref: "#/components/messages/schema"}
    bindings:
      kafka: {partitions: 1, topicConfiguration: {cleanup.policy: [compact]}}
  dead-letters:
    address: evenmatch.dead-letters
    description: Records that could not be used, as they came.
    messages:
      deadLetter: {$ref: "#/components/messages/deadLetter"}
    bindings:
      kafka: {partitions: 12, topicConfiguration: {cleanup.policy: [delete]}}
  settings:
    address: evenmatch.settings
    description: Every version of the live settings. Made by the first `evenmatch settings apply`.
    messages:
      version: {$ref: "#/components/messages/settingsVersion"}
    bindings:
      kafka: {partitions: 1, topicConfiguration: {cleanup.policy: [compact]}}
  experiments:
    address: evenmatch.experiments
    description: Each slice's sums, from the matchers. Made by the first `evenmatch experiment start`.
    messages:
      slice: {$ref: "#/components/messages/experimentSlice"}
    bindings:
      kafka: {partitions: 1, topicConfiguration: {cleanup.policy: [compact]}}
  erasures:
    address: evenmatch.erasures
    description: Players to forget, for whoever keeps copies. Made by the first `evenmatch erase`.
    messages:
      erase: {$ref: "#/components/messages/erase"}
    bindings:
      kafka: {partitions: 1, topicConfiguration: {cleanup.policy: [delete]}}

operations:
  receiveTickets:
    action: receive
    channel: {$ref: "#/channels/tickets"}
  receiveResults:
    action: receive
    channel: {$ref: "#/channels/results"}
  receiveTelemetry:
    action: receive
    channel: {$ref: "#/channels/telemetry"}
  sendLobbies:
    action: send
    channel: {$ref: "#/channels/lobbies"}
  sendBackfills:
    action: send
    channel: {$ref: "#/channels/backfills"}
  sendStatuses:
    action: send
    channel: {$ref: "#/channels/statuses"}
  sendOutcomes:
    action: send
    channel: {$ref: "#/channels/outcomes"}
  sendRatings:
    action: send
    channel: {$ref: "#/channels/ratings"}
  sendForm:
    action: send
    channel: {$ref: "#/channels/form"}
  sendSchemas:
    action: send
    channel: {$ref: "#/channels/schemas"}
  sendDeadLetters:
    action: send
    channel: {$ref: "#/channels/dead-letters"}
  sendSettings:
    action: send
    channel: {$ref: "#/channels/settings"}
  sendExperiments:
    action: send
    channel: {$ref: "#/channels/experiments"}
  sendErasures:
    action: send
    channel: {$ref: "#/channels/erasures"}

components:
  messages:
    ticket:
      name: ticket
      payload:
        schemaFormat: &avro application/vnd.apache.avro;version=1.9.0
        schema: {$ref: ./schemas/ticket.avsc}
      bindings:
        kafka:
          key: {type: string, title: pool}
    cancel:
      name: cancel
      payload:
        schemaFormat: *avro
        schema: {$ref: ./schemas/cancel.avsc}
      bindings:
        kafka:
          key: {type: string, title: pool}
    ready:
      name: ready
      payload:
        schemaFormat: *avro
        schema: {$ref: ./schemas/ready.avsc}
      bindings:
        kafka:
          key: {type: string, title: pool}
    assignment:
      name: assignment
      payload:
        schemaFormat: *avro
        schema: {$ref: ./schemas/assignment.avsc}
      bindings:
        kafka:
          key: {type: string, title: pool}
    abort:
      name: abort
      payload:
        schemaFormat: *avro
        schema: {$ref: ./schemas/abort.avsc}
      bindings:
        kafka:
          key: {type: string, title: pool}
    leave:
      name: leave
      payload:
        schemaFormat: *avro
        schema: {$ref: ./schemas/leave.avsc}
      bindings:
        kafka:
          key: {type: string, title: pool}
    finish:
      name: finish
      payload:
        schemaFormat: *avro
        schema: {$ref: ./schemas/finish.avsc}
      bindings:
        kafka:
          key: {type: string, title: pool}
    erase:
      name: erase
      payload:
        schemaFormat: *avro
        schema: {$ref: ./schemas/erase.avsc}
      bindings:
        kafka:
          key: {type: string, title: player}
    result:
      name: result
      payload:
        schemaFormat: *avro
        schema: {$ref: ./schemas/result.avsc}
      bindings:
        kafka:
          key: {type: string, title: ladder}
    import:
      name: rating
      payload:
        schemaFormat: *avro
        schema: {$ref: ./schemas/rating.avsc}
      bindings:
        kafka:
          key: {type: string, title: ladder}
    season:
      name: season
      payload:
        schemaFormat: *avro
        schema: {$ref: ./schemas/season.avsc}
      bindings:
        kafka:
          key: {type: string, title: ladder}
    refund:
      name: refund
      payload:
        schemaFormat: *avro
        schema: {$ref: ./schemas/refund.avsc}
      bindings:
        kafka:
          key: {type: string, title: ladder}
    sample:
      name: sample
      payload:
        schemaFormat: *avro
        schema: {$ref: ./schemas/sample.avsc}
      bindings:
        kafka:
          key: {type: string, title: player}
    samples:
      name: samples
      payload:
        schemaFormat: *avro
        schema: {$ref: ./schemas/samples.avsc}
      bindings:
        kafka:
          key: {type: string, title: player}
    lobby:
      name: lobby
      payload:
        schemaFormat: *avro
        schema: {$ref: ./schemas/lobby.avsc}
      bindings:
        kafka:
          key: {type: string, title: lobby_id}
    backfill:
      name: backfill
      payload:
        schemaFormat: *avro
        schema: {$ref: ./schemas/backfill.avsc}
      bindings:
        kafka:
          key: {type: string, title: lobby_id}
    status:
      name: status
      payload:
        schemaFormat: *avro
        schema: {$ref: ./schemas/status.avsc}
      bindings:
        kafka:
          key: {type: string, title: ticket_id}
    outcome:
      name: outcome
      payload:
        schemaFormat: *avro
        schema: {$ref: ./schemas/outcome.avsc}
      bindings:
        kafka:
          key: {type: string, title: lobby_id or else id, examples: [l1]}
    rating:
      name: rating
      payload:
        schemaFormat: *avro
        schema: {$ref: ./schemas/rating.avsc}
      bindings:
        kafka:
          key: {type: string, title: ladder and player, examples: ['["main","ann"]']}
    form:
      name: form
      payload:
        schemaFormat: *avro
        schema: {$ref: ./schemas/form.avsc}
      bindings:
        kafka:
          key: {type: string, title: player}
    schema:
      contentType: application/json
      payload: {type: object, description: An Avro schema.}
      bindings:
        kafka:
          key: {type: string, format: binary, description: The 8 bytes of its CRC-64-AVRO fingerprint.}
    settingsVersion:
      contentType: application/json
      payload: {type: object, description: A numbered version of the queues and the ladders. Its `experiment` and `adopts` may be null.}
    experimentSlice:
      contentType: application/json
      payload: {type: object, description: Internal. Read it with `evenmatch experiment report`. It names no player.}
      bindings:
        kafka:
          key: {type: string, title: experiment and slice and partition}
    deadLetter:
      contentType: application/octet-stream
      payload: {type: string, format: binary}
      headers:
        type: object
        properties:
          evenmatch.errors.service: {type: string, description: The service that set it aside.}
          evenmatch.errors.message: {type: string, description: The cause.}
          evenmatch.errors.topic: {type: string, description: The topic that it came from.}
          evenmatch.errors.partition: {type: string, description: Its partition there.}
          evenmatch.errors.offset: {type: string, description: Its offset there.}
          evenmatch.errors.timestamp: {type: string, description: Its timestamp there in milliseconds.}
          evenmatch.errors.truncated: {type: string, description: Present if it was cut to fit.}
