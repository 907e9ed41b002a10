static int print_segment(void *stream, const NAME_segment *segment) {
    fwrite(segment->text, 1, segment->bytes, stream);
    if (segment->is_last) fputc('\n', stream);
    return fflush(stream);
}

/* ./example speech.f32, for raw floats at 16 kHz. With no file, the sound is a second of silence.
   To make such a file: ffmpeg -i speech.wav -ac 1 -ar 16000 -f f32le speech.f32 */
static int run(NAME_context *context, int count, char **arguments) {
    FILE *file = count ? fopen(arguments[0], "rb") : NULL;
    long bytes = file && !fseek(file, 0, SEEK_END) ? ftell(file) : -1;
    size_t length = count ? (size_t)bytes / sizeof(float) : 16000;
    float *samples = count && bytes < 0 ? NULL : calloc(length + 1, sizeof(float));
    if (file && samples) rewind(file), length = fread(samples, sizeof(float), length, file);
    if (file) fclose(file);
    if (!samples) fprintf(stderr, "cannot read that file\n");
    int status = samples ? NAME_transcribe(context, samples, length, NULL, print_segment, stdout) : 1;
    free(samples);
    return status;
}
