apiVersion: v2
name: evenmatch
description: Game matchmaking and skill rating on Apache Kafka
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.27.0-0"
