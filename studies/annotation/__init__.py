"""Labels from people: queues, the random audit, adjudication and who may sign in."""
