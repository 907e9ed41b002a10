public Answer generate(int[] ids) {
    return generate(ids, new Options());
}

/** A prompt is taken, or refused, before the first piece is asked for. */
public Answer generate(int[] ids, Options options) {
    try (Call call = session.begin()) {
        return answer(call.invoke("generate_ids", call.place(Element.INT, ids), ids.length, options.place(call), 0, 0));
    }
}

// if generate
public Answer generate(String prompt) {
    return generate(prompt, new Options());
}

public Answer generate(String prompt, Options options) {
    byte[] encoded = utf8(prompt);
    try (Call call = session.begin()) {
        long given = call.place(Element.BYTE, encoded);
        return answer(invokeOnText(call, encoded.length, "generate", given, encoded.length, options.place(call), 0, 0));
    }
}
// end

// if chat
public enum Role { SYSTEM, USER, ASSISTANT }

public static final class Message {
    public final Role role;
    public final String text;

    public Message(Role role, String text) {
        this.role = Objects.requireNonNull(role, "a message's role is null");
        this.text = Objects.requireNonNull(text, "a message's text is null");
    }

    public static Message system(String text) {
        return new Message(Role.SYSTEM, text);
    }

    public static Message user(String text) {
        return new Message(Role.USER, text);
    }

    public static Message assistant(String text) {
        return new Message(Role.ASSISTANT, text);
    }
}

public Answer chat(List<Message> conversation) {
    return chat(conversation, new Options());
}

/** Takes the whole conversation each time, and reads only what the cache does not hold. */
public Answer chat(List<Message> conversation, Options options) {
    Message[] messages = conversation.toArray(new Message[0]);
    if (messages.length == 0) throw new IllegalArgumentException("a conversation needs a message");
    try (Call call = session.begin()) {
        Struct given = new Struct(call, 24L * messages.length);
        long mostBytes = (messages.length + 1) * @chat_bytes@L;
        for (Message message : messages) {
            byte[] encoded = utf8(message.text);
            given.fields.putInt(message.role.ordinal());
            given.putText(call, encoded);
            mostBytes += encoded.length;
        }
        int status = invokeOnText(call, mostBytes, "chat", given.address, messages.length, options.place(call), 0, 0);
        if (status != Status.BAD_VALUE.ordinal()) return answer(status);
        throw new StatusException(Status.BAD_VALUE, "the chat template does not take these messages in this order, or "
                + "rewrites something that one of them holds. Apply the template yourself, and pass its text");
    }
}
// end

/** The last answer ends even if this prompt was refused. */
private Answer answer(int status) {
    session.answer = null;
    Status.BAD_SIZE.explain(status, "the prompt @too_long@");
    Answer answer = new Answer(session);
    session.answer = answer;
    return answer;
}
