/* Starts GStreamer's RTSP server, which Debian ships as a library. It plays /stream and records at
 * /record. The declarations spare it the development packages of GStreamer and GLib. */
#include <stddef.h>

void gst_init(int *argc, char ***argv);
void *gst_rtsp_server_new(void);
void gst_rtsp_server_set_address(void *server, const char *address);
void *gst_rtsp_server_get_mount_points(void *server);
unsigned gst_rtsp_server_attach(void *server, void *context);
void *gst_rtsp_media_factory_new(void);
void gst_rtsp_media_factory_set_launch(void *factory, const char *pipeline);
void gst_rtsp_media_factory_set_transport_mode(void *factory, int mode);
void gst_rtsp_mount_points_add_factory(void *mounts, const char *path, void *factory);
void *g_main_loop_new(void *context, int running);
void g_main_loop_run(void *loop);

enum mode { PLAY = 1, RECORD = 2 };

static void offer(void *server, const char *path, enum mode mode, const char *pipeline) {
    void *factory = gst_rtsp_media_factory_new();
    gst_rtsp_media_factory_set_launch(factory, pipeline);
    gst_rtsp_media_factory_set_transport_mode(factory, (int)mode);
    gst_rtsp_mount_points_add_factory(gst_rtsp_server_get_mount_points(server), path, factory);
}

int main(void) {
    gst_init(NULL, NULL);
    void *server = gst_rtsp_server_new();
    gst_rtsp_server_set_address(server, "127.0.0.1");
    offer(server, "/stream", PLAY, "( audiotestsrc ! mulawenc ! rtppcmupay name=pay0 )");
    offer(server, "/record", RECORD, "( rtppcmudepay name=depay0 ! fakesink async=false )");
    if (!gst_rtsp_server_attach(server, NULL))
        return 1;
    g_main_loop_run(g_main_loop_new(NULL, 0));
}
