package example;

import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.generic.GenericRecordBuilder;
import org.apache.avro.message.BinaryMessageEncoder;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteBufferSerializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Queues each named player for a co-op game of four.
 *
 * <pre>mvn -q compile exec:java -Dexec.args="ann bob cho dev"</pre>
 */
public final class TicketService {
  private static final String POOL = "eu";

  public static void main(String[] players) throws Exception {
    String brokers = System.getenv().getOrDefault("EVENMATCH_BROKERS", "127.0.0.1:9092");
    String topic = System.getProperty("prefix", "evenmatch.") + "tickets";
    Schema schema =
        new Schema.Parser().parse(TicketService.class.getResourceAsStream("/ticket.avsc"));
    // This encoder writes Avro's single-object encoding, which needs no registry.
    var encoder = new BinaryMessageEncoder<GenericRecord>(GenericData.get(), schema);

    Map<String, Object> config = Map.of("bootstrap.servers", brokers, "max.block.ms", 10_000);
    try (var producer =
        new KafkaProducer<>(config, new StringSerializer(), new ByteBufferSerializer())) {
      for (String player : players) {
        GenericRecord ticket = ticket(schema, player);
        // The pool is the key, so that all its tickets reach the same matcher.
        producer.send(new ProducerRecord<>(topic, POOL, encoder.encode(ticket))).get();
        System.out.println("queued " + player + " as " + ticket.get("ticket_id"));
      }
    }
  }

  private static GenericRecord ticket(Schema schema, String player) {
    GenericRecord query =
        rung(schema, "queries").set("query", "+properties.mode:coop +properties.voice:T").build();
    GenericRecord size = rung(schema, "ranges").set("min", 4).set("max", 4).build();
    // The builder fills in the schema's defaults for the fields that are not set.
    return new GenericRecordBuilder(schema)
        .set("ticket_id", UUID.randomUUID().toString())
        .set("players", List.of(player))
        .set("pool", POOL)
        .set("queries", List.of(query))
        .set("ranges", List.of(size))
        .set("properties", Map.of("mode", "coop", "voice", true, "level", 12))
        .build();
  }

  private static GenericRecordBuilder rung(Schema ticket, String ladder) {
    Schema rung = ticket.getField(ladder).schema().getElementType();
    return new GenericRecordBuilder(rung).set("at_sec", 0.0);
  }
}
