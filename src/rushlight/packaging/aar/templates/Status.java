/** The statuses of the C API, in the order of their numbers. */
public enum Status {
    OK("success"),
    BAD_ARGUMENT("the library refused an argument"),
    BAD_WEIGHTS("the weights are damaged, or are another model's"),
    BAD_MEMORY("the library was given too little memory"),
    BAD_CPU("this processor lacks instructions that the library was built for"),
    BAD_SIZE("a dynamic size is outside its range"),
    BAD_INDEX("an index or a token id is out of range"),
    BAD_DIVISOR("an integer was divided by zero"),
    BAD_CALL("a bound C function reported a failure"),
    BAD_VALUE("the data fails one of the model's checks, gives a size outside its range, or has a NaN where none fits");

    private final String meaning;

    Status(String meaning) {
        this.meaning = meaning;
    }

    static void check(int status) {
        if (status != 0) throw new StatusException(values()[status], values()[status].meaning);
    }

    /** Throws with these words if the status is this one, and with its own if it is any other failure. */
    void explain(int status, String words) {
        if (status == ordinal()) throw new StatusException(this, words);
        check(status);
    }
}

/** A load or a call failed. After a call, the model can still be used. */
public static final class StatusException extends RuntimeException {
    private static final long serialVersionUID = 1;
    private final Status status;

    StatusException(Status status, String message) {
        super(message);
        this.status = status;
    }

    public Status getStatus() {
        return status;
    }
}
