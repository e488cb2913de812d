"""RoboCup's formats: game logs, and the records that a server sends to its viewers."""
