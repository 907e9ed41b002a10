/* ./example "a text" ["the second of a pair"] */
static int run(NAME_context *context, int count, char **arguments) {
    const char *first = count ? arguments[0] : "What a fine day!", *second = count > 1 ? arguments[1] : "";
    NAME_text texts[2] = {{first, strlen(first)}, {second, strlen(second)}};
    enum { SHOWN = NAME_LABELS < 5 ? NAME_LABELS : 5 };
    NAME_label labels[SHOWN];
    int status = NAME_classify(context, texts, count > 1 ? 2 : 1, labels, SHOWN);
    for (int i = 0; status == NAME_OK && i < SHOWN; i++) printf("%.4f  %s\n", labels[i].score, labels[i].name);
    return status;
}
