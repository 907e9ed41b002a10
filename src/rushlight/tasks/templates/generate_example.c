static int print_piece(void *stream, const NAME_piece *piece) {
    fwrite(piece->text, 1, piece->bytes, stream);
    if (piece->finish) fputc('\n', stream);
    return fflush(stream);
}

/* ./example "a prompt" */
static int run(NAME_context *context, int count, char **arguments) {
    const char *prompt = count ? arguments[0] : "Once upon a time";
    NAME_options options = NAME_DEFAULT_OPTIONS;
    options.max_tokens = 64;
    return NAME_generate(context, prompt, strlen(prompt), &options, print_piece, stdout);
}
