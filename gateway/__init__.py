"""The HTTP API. It writes to Kafka, and reads from a database that the filler keeps up to date.

web/        routing, access and the OpenAPI document: nothing here knows of matchmaking
routes/     one file for each kind of thing that can be asked about
questions/  what the routes ask the database, and the types of the answers
database/   connections and tables
filler/     committed records into the tables, and erased players out of them
console/    the pages, which use the API like any other client
"""
