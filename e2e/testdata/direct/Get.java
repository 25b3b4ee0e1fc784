import java.net.URI;

/** Prints the reply to each URL. */
class Get {
  public static void main(String[] urls) throws Exception {
    for (var url : urls) {
      System.out.println(new String(URI.create(url).toURL().openStream().readAllBytes()));
    }
  }
}
