/* ./example photo.ppm, for a binary PPM file with no comments. With no file, the image is one black pixel. */
static int run(NAME_context *context, int count, char **arguments) {
    FILE *file = count ? fopen(arguments[0], "rb") : NULL;
    unsigned width = 1, height = 1, most = 0;
    int is_read = !count || (file && fscanf(file, "P6 %u %u %u%*c", &width, &height, &most) == 3 && most == 255);
    uint8_t *pixels = is_read ? calloc(height, 3 * (size_t)width) : NULL;
    is_read = pixels && (!file || fread(pixels, 3 * (size_t)width, height, file) == height);
    if (file) fclose(file);
    if (!is_read) fprintf(stderr, "cannot read that as a binary PPM file\n");

    enum { SHOWN = NAME_LABELS < 5 ? NAME_LABELS : 5 };
    NAME_label labels[SHOWN];
    int status = is_read ? NAME_classify(context, pixels, width, height, 3, 3 * (size_t)width, labels, SHOWN) : 1;
    for (int i = 0; status == NAME_OK && i < SHOWN; i++) printf("%.4f  %s\n", labels[i].score, labels[i].name);
    free(pixels);
    return status;
}
