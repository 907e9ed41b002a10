/* ./example "a text" */
static int run(NAME_context *context, int count, char **arguments) {
    const char *given = count ? arguments[0] : "A rushlight is a small candle.";
    NAME_text text = {given, strlen(given)};
    float embedding[NAME_WIDTH];
    int status = NAME_embed(context, &text, 1, embedding);
    for (int i = 0; status == NAME_OK && i < NAME_WIDTH; i++) {
        printf(i + 1 < NAME_WIDTH ? "%g " : "%g\n", embedding[i]);
    }
    return status;
}
