"""Where a prediction is made, by the size of its body and by how long it is expected to take."""

# On the event loop, since handing it to a thread would cost more than it does.
INLINE_SECONDS = 0.001
# In a thread of the API, since sending it to another process would cost much of what it does.
THREAD_SECONDS = 0.02
# In the pool, where up to this it does not wait for longer ones.
QUICK_SECONDS = 0.3
