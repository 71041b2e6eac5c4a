public class SumTest {
  @org.junit.Test
  public void adds() {
    org.junit.Assert.assertEquals(42, 40 + 2);
    System.out.println("answer " + (40 + 2));
  }
}
