apiVersion: v2
name: herdmark
description: Tells farms which animal is which, from cameras alone.
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
